from .base.errors import InputError as InputError
from .models.asr import AsrModel as AsrModel
from .models.mt import MtModel as MtModel
from .models.st import StModel as StModel
from .pipeline.model import SpeechModel as SpeechModel
from .pipeline.model import load as load
from .pipeline.result import Result as Result
from .pipeline.segments import Segment as Segment
from .pipeline.segments import Word as Word

__version__: str
