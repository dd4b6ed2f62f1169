"""The options that choose a device. This module does not import torch."""

import os
import re
from dataclasses import dataclass

from espst.base.options import option

# A recipe sets it, so that every command of every stage obeys the recipe's options.
DEVICE_VARIABLE = "ESPST_DEVICE"


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"[a-z_]+(:[0-9]{1,2})?", name):
        raise ValueError(f"{name!r} is not one of auto, cpu, cuda, cuda:N and mps")


@dataclass(frozen=True, kw_only=True)
class DeviceOptions:
    """The options of every command that computes with PyTorch inherit these."""

    device: str | None = option(
        "auto, cpu, cuda, cuda:N or mps, whatever --ngpu says; auto is a CUDA GPU if one works",
        None,
        check=check_device_name,
        free=True,
    )
    ngpu: int | None = option(
        "0 means cpu, and 1 cuda; by default the device is auto", None, low=0, high=1, free=True
    )

    @property
    def device_name(self) -> str:
        if self.device or self.ngpu == 0:
            return self.device or "cpu"
        return os.environ.get(DEVICE_VARIABLE) or ("cuda" if self.ngpu else "auto")
