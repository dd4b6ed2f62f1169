"""Let extensions and triggers that were written for Chainer run on our Trainer.

Nothing here has any effect, or imports anything, unless the program has imported Chainer.
"""

import io
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch


class _View:
    """A proxy that forwards every attribute that a subclass does not define."""

    def __init__(self, original: Any) -> None:
        self.__dict__["original"] = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.original, name, value)


class _OptimizerView(_View):
    """Exposes an optimizer's settings, such as `lr`, as attributes, as Chainer's do."""

    def _key(self, name: str) -> str | None:
        key = "lr" if name == "alpha" else name  # Chainer's Adam calls its rate alpha
        return key if key in self.original.param_groups[0] else None

    def __getattr__(self, name: str) -> Any:
        key = self._key(name)
        return self.original.param_groups[0][key] if key else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if key := self._key(name):
            for group in self.original.param_groups:
                group[key] = float(value)
        else:
            super().__setattr__(name, value)


class _UpdaterView(_View):
    def get_optimizer(self, name: str) -> _OptimizerView:
        return _OptimizerView(self.original.get_optimizer(name))


class _TrainerView(_View):
    @property
    def updater(self) -> _UpdaterView:
        return _UpdaterView(self.original.updater)


class ChainerAdapter(_View):
    """Wraps an extension or trigger, to give it Chainer's trainer API and to save its state."""

    def __call__(self, trainer: Any) -> Any:
        reporter = sys.modules["chainer"].Reporter()
        for name, model in trainer.updater.get_all_models().items():
            reporter.add_observer(name, model)
        with reporter.scope(trainer.observation):
            return self.original(_TrainerView(trainer))

    def initialize(self, trainer: Any) -> None:
        if initialize := getattr(self.original, "initialize", None):
            initialize(_TrainerView(trainer))

    def state_dict(self) -> Any:
        if hasattr(self.original, "state_dict"):
            return self.original.state_dict()
        if not hasattr(self.original, "serialize"):
            return None
        serializer = sys.modules["chainer"].serializers.DictionarySerializer()
        self.original.serialize(serializer)
        return {key: array.tolist() for key, array in serializer.target.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if hasattr(self.original, "load_state_dict"):
            self.original.load_state_dict(state)
        elif hasattr(self.original, "serialize"):
            arrays = {key: np.asarray(value) for key, value in state.items()}
            self.original.serialize(sys.modules["chainer"].serializers.NpzDeserializer(arrays))


def adapt(part: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a third-party extension or trigger in ChainerAdapter, if Chainer is imported."""
    ours = any(str(own.__module__).startswith("espst.") for own in (part, *type(part).__mro__))
    return part if ours or "chainer" not in sys.modules else ChainerAdapter(part)


def original(part: Any) -> Any:
    return part.original if isinstance(part, ChainerAdapter) else part


def serialize(trainer: Any, serializer: Any) -> None:
    """Save or load a trainer's state as one array of bytes, by a serializer of Chainer's."""
    if isinstance(serializer, sys.modules["chainer"].Deserializer):
        stored = io.BytesIO(serializer("state", None).tobytes())
        trainer.load_state_dict(torch.load(stored, map_location="cpu", weights_only=True))
    else:
        torch.save(trainer.state_dict(), stored := io.BytesIO())
        serializer("state", np.frombuffer(stored.getvalue(), np.uint8))
