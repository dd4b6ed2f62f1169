from .annotations.alignment import AlignedLine as AlignedLine
from .annotations.result import Result as Result
from .annotations.segments import Segment as Segment
from .annotations.segments import Word as Word
from .base.errors import InputError as InputError
from .models.asr import AsrModel as AsrModel
from .models.mt import MtModel as MtModel
from .models.st import StModel as StModel
from .translate.speech_model import SpeechModel as SpeechModel
from .translate.speech_model import load as load
from .translate.streaming import Stream as Stream
from .translate.streaming import Update as Update

__version__: str
