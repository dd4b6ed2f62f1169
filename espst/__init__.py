"""Speech translation on PyTorch.

The public Python API is the names listed here and in `espst.training`. Every other module is
internal and may change between releases.
"""

from espst.base.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]
