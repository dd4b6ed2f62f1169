"""A run's output folder: one writer at a time, and nothing in it is ever overwritten silently."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from espst.base.locks import exclusively
from espst.base.writing import remove_partial_files

_RUN_FILES = (
    "snapshot.ep.*",
    "snapshot.iter.*",
    "*model.*best",
    "model.json",
    "log",
    "loss.png",
    "acc.png",
    "bleu.png",
    "cer.png",
    "ppl.png",
    "grad_flow.png",
    "att_ws",
    "ctc_prob",
    "si_sdr.png",
    "spectra",
    "adversarial.png",
    "eodm.png",
    "loss_parts.png",
    "alpha.png",
    "audio",
)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. The lock goes with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    busy = f"{folder}: another run is writing here; wait for it, or give another --outdir"
    with exclusively(folder / ".lock", busy):
        remove_partial_files(folder)
        yield


def run_files(folder: Path) -> list[Path]:
    """Return what a run has written. Anything else in the folder is the user's."""
    return [path for pattern in _RUN_FILES for path in sorted(folder.glob(pattern))]


def move_aside(folder: Path, paths: Iterable[Path]) -> Path:
    """Move files into a new `previous.N` within the folder, and return that."""
    candidates = (folder / f"previous.{number}" for number in itertools.count(1))
    aside = next(candidate for candidate in candidates if not candidate.exists())
    aside.mkdir()
    for path in paths:
        path.rename(aside / path.name)
    return aside
