"""Time commands, count a model's arithmetic, and print tables."""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from espst.nets.packed_linear import pack_weights

CHECKOUT = Path(__file__).absolute().parents[1]
FIRST_RELEASE = "e56a18e"
CONF = CHECKOUT / "benchmarks/conf"
REFERENCES = Path(os.environ.get("ESPST_REFERENCES", CHECKOUT / ".references"))
CTRANSLATE2 = REFERENCES / "ctranslate2"  # a venv without torch, as its users have
PRODUCTS = {
    "espnet1": [REFERENCES / "espnet1/bin/python", CHECKOUT / "references/espnet1.py"],
    "espst": [sys.executable, "-m", "espst"],
}
# A child's peak memory starts at its parent's, so each is started by a Python with nothing loaded.
_WATCHER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("\\n", usage.ru_maxrss)
sys.exit(bool(status))"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str


def run(*words: object) -> Run:
    started = time.perf_counter()
    command = [sys.executable, "-S", "-c", _WATCHER, *map(str, words)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(command[4:])} failed:\n{result.stdout[-3000:]}")
    printed, _, kilobytes = result.stdout.rstrip().rpartition("\n")
    return Run(time.perf_counter() - started, int(kilobytes) * 1024 / 1e9, printed)


@contextmanager
def checked_out(revision: str) -> Iterator[str]:
    """Yield a folder with espst as it was then. Put it on PYTHONPATH to run that code."""
    with tempfile.TemporaryDirectory() as copy:
        tree = subprocess.check_output(["git", "archive", revision], cwd=CHECKOUT)
        subprocess.run(["tar", "x"], input=tree, cwd=copy, check=True)
        yield copy


def import_ctranslate2() -> Any:
    """Its converters need torch, so they run in this environment."""
    sys.path += map(str, CTRANSLATE2.glob("lib/python*/site-packages"))
    return importlib.import_module("ctranslate2")


def matmul_rate() -> float:
    """Return the most operations a second of a large float32 product, by MKL or by oneDNN."""
    size, times = 2048, []
    pack_weights(packed := nn.Linear(size, size).requires_grad_(False))
    for multiply in [lambda x: x @ packed.weight, packed] * 8:
        started = time.perf_counter()
        multiply(packed.weight)
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def operations(work: Callable[[], object]) -> int:
    """Count those in the matmuls and convolutions of `work`."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        work()
    return int(counter.get_total_flops())


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """The median of the paired ratios, and their range."""
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
