"""Choose the device that `--ngpu` asks for."""

import torch

from espst.base.errors import InputError


def choose_device(ngpu: int | None) -> torch.device:
    """None takes a GPU if there is one."""
    if ngpu is not None and ngpu > 1:
        raise InputError(f"--ngpu {ngpu}: espst runs on one GPU; give --ngpu 1")
    if ngpu == 1 and not torch.cuda.is_available():
        raise InputError("--ngpu 1: PyTorch finds no GPU; give --ngpu 0 to use the CPU")
    return torch.device("cuda" if ngpu != 0 and torch.cuda.is_available() else "cpu")
