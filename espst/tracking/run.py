"""The interface of one run in an experiment tracker."""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from espst.base.errors import InputError


class Sample(NamedTuple):
    """A validation utterance's output, which trackers show if it is in the observation."""

    id: str
    reference: str
    hypothesis: str

    def __str__(self) -> str:
        return f"{self.id}\n  REF: {self.reference}\n  HYP: {self.hypothesis}"


class TrackedRun(ABC):
    """An open run. Its `address` holds the arguments that open it again."""

    address: dict[str, Any]

    @abstractmethod
    def add_options(self, options: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def add_scalars(self, values: Mapping[str, float], step: int) -> None: ...

    @abstractmethod
    def add_sample(self, name: str, sample: Sample, step: int) -> None: ...

    @abstractmethod
    def add_png(self, name: str, png: bytes, step: int) -> None: ...

    @abstractmethod
    def add_wav(self, name: str, wav: bytes, step: int) -> None: ...

    @abstractmethod
    def close(self, failed: bool = False) -> None: ...


def import_client(name: str) -> Any:
    """Import a tracker's library, and keep it from reporting its use to its makers."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"{name} is not installed; install espst's extra `{name}`") from None
