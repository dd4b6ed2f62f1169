"""`espst doctor`: what this machine can do, and what is missing. Paste it into a bug report."""

import platform
import shutil
import subprocess
from collections.abc import Iterator
from importlib import metadata

import psutil
from packaging.requirements import Requirement

import espst
from espst.base.system import is_windows, usable_cores
from espst.bin.recipes import NoOptions
from espst.bin.streams import print_lines

_EXTRAS = {
    "hf": "pretrained models, such as Whisper",
    "av": "video and AAC",
    "serve": "espst serve",
    "parquet": "corpora in Parquet",
    "mweralign": "scoring unsegmented output",
    "stoi": "STOI of enhanced speech",
    "wandb": "Weights & Biases",
    "mlflow": "MLflow",
    "chainer": "Chainer's own trainer",
}
_GIB = 1 << 30


def doctor(options: NoOptions) -> None:
    sections = {"Versions": _versions(), "Machine": _machine(), "Devices": _devices()}
    for title, rows in (sections | {"Extras": _extras()}).items():
        print_lines([title, *(f"  {name:<12} {text}" for name, text in rows)])


def _versions() -> Iterator[tuple[str, str]]:
    yield "espst", espst.__version__
    yield "Python", platform.python_version()
    for name in ("torch", "numpy", "transformers"):
        if version := _installed(name):
            yield name, version


def _machine() -> Iterator[tuple[str, str]]:
    memory = psutil.virtual_memory()
    yield "system", platform.platform(terse=True) + f" on {platform.machine()}"
    yield "cores", f"espst uses {usable_cores()} of {psutil.cpu_count()}"
    yield "memory", f"{memory.available / _GIB:.1f} GiB free of {memory.total / _GIB:.1f}"
    yield "bash", _bash()


def _bash() -> str:
    if is_windows():
        return "recipes run in WSL2; the other commands need no bash"
    if not (path := shutil.which("bash")):
        return "not found; recipes need it"
    return f"{subprocess.check_output([path, '-c', 'echo $BASH_VERSION']).decode().strip()}, {path}"


def _devices() -> Iterator[tuple[str, str]]:
    import torch

    from espst.devices.selection import gpus, why_unusable
    from espst.nets.int8 import has_int8_kernels

    kernels = torch.backends.cpu.get_cpu_capability()
    yield "cpu", f"usable: {kernels} kernels, {'with' if has_int8_kernels() else 'without'} int8"
    for device in [*(gpus() or [torch.device("cuda", 0)]), torch.device("mps", 0)]:
        if reason := why_unusable(device):
            yield str(device), f"not usable: {reason}"
        elif device.type == "cuda":
            card = torch.cuda.get_device_properties(device)
            yield str(device), f"usable: {card.name}, {card.total_memory / _GIB:.0f} GiB"
        else:
            yield str(device), "usable, with --device mps"


def _extras() -> Iterator[tuple[str, str]]:
    if not _installed("espst"):
        yield "unknown", "espst is running from a folder, and is not installed"
        return
    requirements = list(map(Requirement, metadata.requires("espst") or ()))
    for extra, use in _EXTRAS.items():
        own = [r for r in requirements if r.marker and r.marker.evaluate({"extra": extra})]
        if all(map(_is_met, own)):
            yield extra, f"installed: {use}"
        else:
            command = "make chainer" if extra == "chainer" else f'pip install ".[{extra}]"'
            yield extra, f"missing: {use}. In espst's folder, run: {command}"


def _is_met(requirement: Requirement) -> bool:
    version = _installed(requirement.name)
    return bool(version) and requirement.specifier.contains(version, prereleases=True)


def _installed(name: str) -> str:
    """Return a package's version, or an empty string."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""
