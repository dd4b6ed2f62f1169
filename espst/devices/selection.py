"""Choose the device that `--ngpu` asks for."""

import os

import torch

from espst.base.errors import InputError


def choose_device(ngpu: int | None) -> torch.device:
    """Return the device; None picks a GPU if there is one. Under torchrun, use LOCAL_RANK's."""
    found, index = torch.cuda.device_count(), int(os.environ.get("LOCAL_RANK", 0))
    if ngpu == 0 or (ngpu is None and not found):
        return torch.device("cpu")
    if not found:
        raise InputError(f"--ngpu {ngpu}: PyTorch finds no GPU; give --ngpu 0 to use the CPU")
    needed = index + 1 if "LOCAL_RANK" in os.environ else ngpu or 1
    if needed > found:
        raise InputError(f"--ngpu: the job needs {needed} GPUs here, and PyTorch finds {found}")
    return torch.device("cuda", index)
