"""Mixed precision: map `--train-dtype` to torch.amp's autocast and loss scaling."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from espst.base.errors import InputError
from espst.devices.capabilities import has_bfloat16_rnns, has_fast_bfloat16, widest_float

logger = logging.getLogger(__name__)

# apex's O3 kept the weights themselves in float16, which makes small updates vanish; it gets
# float32 weights here, as O1 and O2 do.
_AUTOCAST = dict.fromkeys(("float16", "O1", "O2", "O3"), torch.float16)
_AUTOCAST["bfloat16"] = torch.bfloat16


def auto_dtype(device: torch.device) -> str:
    return "bfloat16" if has_fast_bfloat16(device) else "float32"


@dataclass(frozen=True)
class Precision:
    """Where a model runs, and in what precision."""

    device: torch.device
    name: str = "float32"

    def __post_init__(self) -> None:
        if self.name == "float64" and widest_float(self.device) is not torch.float64:
            raise InputError(f"{self.device} has no float64; use float32, or give --device cpu")

    @property
    def storage(self) -> torch.dtype:
        """The type of weights and inputs."""
        return torch.float64 if self.name == "float64" else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, _AUTOCAST.get(self.name), self.name in _AUTOCAST)

    def prepare(self, model: nn.Module) -> None:
        """Move a model to the device and storage type."""
        model.to(self.device, self.storage)
        rnns = [own for own in model.modules() if isinstance(own, nn.RNNBase | nn.RNNCellBase)]
        if rnns and self.name == "bfloat16" and not has_bfloat16_rnns(self.device):
            logger.info("%s has no bfloat16 RNNs, so those layers run in float32", self.device)
            for rnn in rnns:
                vars(rnn)["forward"] = functools.partial(_in_float32, self.device, rnn.forward)

    def grad_scaler(self) -> torch.GradScaler:
        """Loss scaling, which only float16's narrow range needs."""
        return torch.GradScaler(self.device.type, enabled=_AUTOCAST.get(self.name) is torch.float16)

    def place(self, batch: Any) -> Any:
        """Move the tensors in nested tuples, lists and dicts to the device and storage type.

        A named tuple's fields that are listed in its `on_host` stay on the CPU.
        """
        if isinstance(batch, torch.Tensor):
            dtype = self.storage if batch.is_floating_point() else None
            return batch.to(self.device, dtype, non_blocking=True)
        is_encoding = type(batch).__module__.startswith("transformers.")  # as its collators return
        if isinstance(batch, dict) or is_encoding:
            return {key: self.place(value) for key, value in batch.items()}
        if hasattr(batch, "_fields"):
            moved = set(batch._fields) - set(getattr(batch, "on_host", ()))
            return batch._replace(**{name: self.place(getattr(batch, name)) for name in moved})
        if isinstance(batch, tuple | list):
            return type(batch)(self.place(item) for item in batch)
        return batch


def _in_float32(
    device: torch.device, forward: Callable[..., Any], *inputs: Any, **named: Any
) -> Any:
    with torch.autocast(device.type, enabled=False):
        return forward(*_widened(inputs), **{name: _widened(own) for name, own in named.items()})


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor | PackedSequence):
        return value.float()
    return tuple(map(_widened, value)) if isinstance(value, tuple) else value
