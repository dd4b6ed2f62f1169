"""Speech translation on PyTorch.

The public Python API is the names listed in `__init__.pyi` and in `espst.training`. They load on
first use. Every other module is internal and may change between releases.
"""

import importlib

__version__ = "0.1.0"

_HOMES = {
    "InputError": "base.errors",
    "AsrModel": "models.asr",
    "MtModel": "models.mt",
    "StModel": "models.st",
    "load": "translate.speech_model",
    "SpeechModel": "translate.speech_model",
    "Stream": "translate.streaming",
    "Update": "translate.streaming",
    "AlignedLine": "annotations.alignment",
    "Result": "annotations.result",
    "Segment": "annotations.segments",
    "Word": "annotations.segments",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    # Not lazy_loader, whose own import would double the start-up time of the small filters.
    if name not in _HOMES:
        raise AttributeError(f"module 'espst' has no attribute {name!r}")
    return getattr(importlib.import_module(f"espst.{_HOMES[name]}"), name)
