"""Compute features in parallel jobs, and publish them only when every job has succeeded."""

import glob
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError
from espst.base.options import inert, option
from espst.base.parallel import map_in_processes
from espst.kaldi.matrices import SUFFIXES, Matrix, open_archive
from espst.kaldi.tables import write_table

logger = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 20
_RANDOM_LETTERS = 8  # which tempfile adds to a prefix


class Problem(NamedTuple):
    """Why some utterance has no features. Unless it is fatal, the rest goes on."""

    message: str
    fatal: bool = False


Job = Callable[[], Iterator[tuple[str, Matrix] | Problem]]


@dataclass(frozen=True, kw_only=True)
class StoreOptions:
    """Storage"""

    nj: int = option("number of archives; each core computes one at a time", 4, low=1)
    cmd: str = inert("run.pl")
    filetype: str = option("Kaldi archives or HDF5", "mat", choices=tuple(SUFFIXES))
    compress: bool = option("compress: to a byte a value in archives, by gzip in HDF5", True)


class _Shard(NamedTuple):
    job: Job
    path: Path
    options: StoreOptions


class _Written(NamedTuple):
    places: dict[str, str]
    frames: dict[str, int]
    problems: list[Problem]


def store_features(jobs: Sequence[Job], stem: Path, index: Path, options: StoreOptions) -> None:
    """Write the archives `STEM.N.ark`, then feats.scp and utt2num_frames in the folder `index`."""
    folder = stem.parent.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    prefix = f".partial-{stem.name}."
    for killed in folder.glob(f"{glob.escape(prefix)}{'?' * _RANDOM_LETTERS}"):
        shutil.rmtree(killed)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as staging:
        shards = [
            _Shard(job, Path(staging, f"{stem.name}.{n}{SUFFIXES[options.filetype]}"), options)
            for n, job in enumerate(jobs, 1)
        ]
        results = map_in_processes(_write_shard, shards)
        _report([problem for result in results for problem in result.problems])
        frames = {key: count for result in results for key, count in result.frames.items()}
        if not frames:
            raise InputError(f"{index}: no utterance gave any features")
        # The old index goes first: its offsets would point into the middle of the new archives.
        (index / "feats.scp").unlink(missing_ok=True)
        locations: dict[str, str] = {}
        for shard, result in zip(shards, results, strict=True):
            archive = shard.path.replace(folder / shard.path.name)
            locations |= {key: f"{archive}:{place}" for key, place in result.places.items()}
    write_table(index / "utt2num_frames", frames)
    write_table(index / "feats.scp", locations)
    logger.info("%s: %d utterances, %d frames", index, len(frames), sum(frames.values()))


def _write_shard(shard: _Shard) -> _Written:
    written = _Written({}, {}, [])
    with open_archive(shard.path, shard.options.filetype, shard.options.compress) as write:
        for item in shard.job():
            if isinstance(item, Problem):
                written.problems.append(item)
            else:
                key, matrix = item
                written.places[key] = write(key, matrix)
                written.frames[key] = len(matrix)
    return written


def _report(problems: Sequence[Problem]) -> None:
    if fatal := [problem.message for problem in problems if problem.fatal]:
        more = len(fatal) - _PROBLEMS_SHOWN
        lines = fatal[:_PROBLEMS_SHOWN] + ([f"and {more} more"] if more > 0 else [])
        raise InputError("\n  ".join([*lines, "No features were written."]))
    for problem in problems:
        logger.warning("%s; skipped", problem.message)
