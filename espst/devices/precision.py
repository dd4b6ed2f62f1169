"""Mixed precision: map `--train-dtype` to torch.amp's autocast and loss scaling."""

from dataclasses import dataclass
from typing import Any

import torch

# apex's O3 kept the weights themselves in float16, which makes small updates vanish; it gets
# float32 weights here, as O1 and O2 do.
_AUTOCAST = dict.fromkeys(("float16", "O1", "O2", "O3"), torch.float16)
_AUTOCAST["bfloat16"] = torch.bfloat16


@dataclass(frozen=True)
class Precision:
    """Where a model runs, and in what precision."""

    device: torch.device
    name: str = "float32"

    @property
    def storage(self) -> torch.dtype:
        """The type of weights and inputs."""
        return torch.float64 if self.name == "float64" else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, _AUTOCAST.get(self.name), self.name in _AUTOCAST)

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
