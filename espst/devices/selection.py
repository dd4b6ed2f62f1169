"""Choose the device that `--device` or `--ngpu` asks for, and try it before relying on it."""

import functools
import logging
import os
import warnings

import torch

from espst.base.errors import InputError
from espst.devices.options import DeviceOptions
from espst.devices.threads import prepare_threads

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")


def choose_device(options: DeviceOptions) -> torch.device:
    """Return the device, ready for use. Under torchrun, a GPU is that of LOCAL_RANK."""
    prepare_threads()
    name, rank = options.device_name, int(os.environ.get("LOCAL_RANK", 0))
    device = _best_device(rank) if name == "auto" else _named_device(options, rank)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        # cuDNN's attention makes a plan for each new shape, and nearly every batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return device


@functools.cache
def _best_device(rank: int) -> torch.device:
    if not torch.cuda.device_count():
        return CPU
    require_gpus(rank + 1)
    if reason := why_unusable(device := torch.device("cuda", rank)):
        logger.warning("the GPU cannot be used, so the CPU is: %s", reason)
        return CPU
    return device


def _named_device(options: DeviceOptions, rank: int) -> torch.device:
    flag = f"--device {options.device_name}"
    flag = f"--ngpu {options.ngpu}" if options.ngpu and not options.device else flag
    try:
        device = torch.device(options.device_name)
    except RuntimeError:
        raise InputError(f"{flag}: there is no such device; give auto, cpu, cuda or mps") from None
    if device.type == "cpu":
        return CPU
    if device.index is None:
        device = torch.device(device.type, rank)
    if reason := why_unusable(device):
        raise InputError(f"{flag}: {reason}; give --device cpu, or see `espst doctor`")
    return device


def require_gpus(count: int) -> None:
    if count > (found := torch.cuda.device_count()):
        raise InputError(f"--ngpu: the job needs {count} GPUs here, and PyTorch finds {found}")


def why_unusable(device: torch.device) -> str | None:
    """A GPU is counted even if its driver is too old or PyTorch has no kernels for it."""
    if not (module := getattr(torch, device.type, None)) or not hasattr(module, "device_count"):
        return f"this PyTorch does not compute on {device.type}"
    if not (count := module.device_count()):
        is_built = getattr(getattr(torch.backends, device.type, None), "is_built", lambda: True)
        if not is_built():
            return f"this PyTorch was built without {device.type.upper()}, so it finds no GPU"
        return "PyTorch finds no GPU"
    if device.index >= count:
        return f"PyTorch finds no {device}; the last is {device.type}:{count - 1}"
    return _trial_failure(device)


@functools.cache
def _trial_failure(device: torch.device) -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # which would say the same in a dozen lines
        try:
            torch.ones(1, device=device).add(1).cpu()
        except (RuntimeError, AssertionError) as error:
            return str(error).strip().partition("\n")[0].partition(". ")[0]
    return None


def gpus() -> list[torch.device]:
    """Return the CUDA devices that are counted, whether or not they work."""
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
