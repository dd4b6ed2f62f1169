"""An exponential moving average (EMA) of the weights, swapped in for validation and saving."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from espst.training.extension import Extension
from espst.training.trainer import PRIORITY_SNAPSHOT, PRIORITY_WRITER, Trainer
from espst.training.triggers import Trigger

_EARLY_MEMORY = 10  # early on, the average reaches back about a tenth of the updates so far


class WeightAverage(Extension):
    """Keeps an exponential moving average, and puts it into the model when `trigger` fires.

    Validation, best models and snapshots then all see the average, while this extension's state
    holds the weights that are being trained. The buffers of a module that `sets_own_buffers` are
    left alone.
    """

    priority = PRIORITY_WRITER + 1

    def __init__(self, model: nn.Module, decay: float, trigger: Trigger) -> None:
        self._model, self._decay, self._trigger = model, decay, trigger
        self._held: list[Tensor] = []
        self._swapped = False

    def attach(self, trainer: Trainer) -> None:
        trainer.extend(self)
        trainer.extend(self._swap_back, name="swap_back", priority=PRIORITY_SNAPSHOT - 2)

    def _tensors(self) -> list[Tensor]:
        own = (m for m in self._model.modules() if not getattr(m, "sets_own_buffers", False))
        tensors = [*self._model.parameters(), *(b for m in own for b in m.buffers(recurse=False))]
        stored = (tensor for tensor in tensors if getattr(tensor, "is_stored", True))
        return [tensor.detach() for tensor in stored if tensor.is_floating_point()]

    def initialize(self, trainer: Trainer) -> None:
        # Only now does the model hold its initial weights, or those of a snapshot without an EMA.
        tensors = self._tensors()
        pairs = zip(self._held or tensors, tensors, strict=True)
        self._held = [held.to(tensor, copy=True) for held, tensor in pairs]
        self._swap_back(trainer)

    def __call__(self, trainer: Trainer) -> None:
        share = max(1 - self._decay, min(_EARLY_MEMORY / trainer.updater.iteration, 1.0))
        torch._foreach_lerp_(self._held, self._tensors(), share)
        if self._trigger(trainer):
            self._swap()

    def _swap_back(self, trainer: Trainer) -> None:
        if self._swapped:
            self._swap()

    def _swap(self) -> None:
        for index, tensor in enumerate(self._tensors()):
            held, self._held[index] = self._held[index], tensor.clone()
            tensor.copy_(held)
        self._swapped = not self._swapped

    def state_dict(self) -> dict[str, Any]:
        return {"aside": list(self._held), "swapped": self._swapped}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._held, self._swapped = list(state["aside"]), state["swapped"]
