from .base.errors import InputError as InputError
from .models.asr import AsrModel as AsrModel
from .models.mt import MtModel as MtModel
from .models.st import StModel as StModel

__version__: str
