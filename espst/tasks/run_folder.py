"""A run's output folder: one writer at a time, and nothing in it is ever overwritten silently."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from espst.base.errors import InputError
from espst.base.locking import file_lock
from espst.base.writing import remove_partial_files
from espst.models.run_inputs import RUN_INPUTS
from espst.tasks.history import read_log
from espst.tracking.addresses import ADDRESSES
from espst.training import distributed
from espst.training.metrics import is_curve, plot_of

_SNAPSHOTS = "snapshot.ep.*", "snapshot.iter.*"
BEST_MODELS = "model.*best", "rnnlm.model.*best"
_RUN_FILES = (*_SNAPSHOTS, *BEST_MODELS, "model.json", RUN_INPUTS, "log", ADDRESSES)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for the main process. The lock goes with the process, however that ends."""
    if not distributed.is_main_process():
        yield
        return
    created = [own for own in (folder, *folder.parents) if not own.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    busy = f"{folder}: another run is writing here; wait for it, or give another --outdir"
    try:
        with file_lock(folder / ".lock", busy):
            remove_partial_files(folder)
            yield
    finally:
        with suppress(OSError):  # only a run that was refused has left them empty
            for own in created:
                own.rmdir()


def run_files(folder: Path, plot_files: Iterable[str]) -> list[Path]:
    """Return what a run has written. Anything else in the folder is the user's."""
    names = [*plot_files, "grad_flow.png"]
    with suppress(InputError, OSError):
        keys = {key for record in read_log(folder / "log") for key in record}
        names += [f"{plot_of(key)}.png" for key in sorted(filter(is_curve, keys))]
    # Each plot of a folder has its utterance's name, and then its epoch or iteration.
    plots = (
        [name, name.replace(".png", ".pdf")]
        if "." in name
        else [f"{name}/*.ep.*", f"{name}/*.iter.*"]
        for name in names
    )
    patterns = itertools.chain(_RUN_FILES, *plots)
    return list(dict.fromkeys(path for own in patterns for path in sorted(folder.glob(own))))


def move_aside(folder: Path, paths: Iterable[Path]) -> Path:
    """Move files into a new `previous.N` within the folder, and return that."""
    candidates = (folder / f"previous.{number}" for number in itertools.count(1))
    aside = next(candidate for candidate in candidates if not candidate.exists())
    aside.mkdir()
    for path in paths:
        (moved := aside / path.relative_to(folder)).parent.mkdir(exist_ok=True)
        path.rename(moved)
    return aside
