"""Compute features in parallel jobs, and publish them only when every job has succeeded."""

import glob
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError
from espst.base.options import inert, option
from espst.base.origin import Origin, record_of
from espst.base.parallel import map_in_processes
from espst.base.paths import as_stored
from espst.base.system import reuse_freed_memory
from espst.base.writing import write_text
from espst.kaldi.matrices import SUFFIXES, Matrix, open_archive
from espst.kaldi.tables import files_named, write_table

logger = logging.getLogger(__name__)

_ARCHIVE = re.compile(r"(?P<stem>.+[^/])\.\d+\.(?:ark|h5)")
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


def store_features(
    jobs: Sequence[Job], origin: Origin, index: Path, options: StoreOptions, reuse: bool = True
) -> None:
    """Write the archives `STEM.N.ark`, then feats.scp and utt2num_frames in the folder `index`.

    Args:
        origin: what the features are made from. Its product is the STEM.
        reuse: archives of the same origin may be kept, and only listed again.
    """
    stem, layout = origin.product, [len(jobs), options.filetype, options.compress]
    origin = replace(origin, settings={**origin.settings, "layout": layout})
    listing = stem.with_name(f".{stem.name}.index")
    if is_kept := reuse and origin.is_current():
        archives = {name: _Written(*own) for name, own in json.loads(listing.read_bytes()).items()}
        _report([Problem(*own) for written in archives.values() for own in written.problems])
    else:
        archives = _write_archives(jobs, stem, index, options)
        write_text(listing, json.dumps(archives))
        origin.write([listing, *map(stem.with_name, archives)])
    frames, locations = dict[str, int](), dict[str, str]()
    for name, written in archives.items():
        archive = as_stored(stem.with_name(name))
        frames |= written.frames
        locations |= {key: f"{archive}:{place}" for key, place in written.places.items()}
    write_table(index / "utt2num_frames", frames)
    write_table(index / "feats.scp", locations)
    counts = len(frames), sum(frames.values())
    logger.info("%s: %d utterances, %d frames%s", index, *counts, ", up to date" * is_kept)


def _write_archives(
    jobs: Sequence[Job], stem: Path, index: Path, options: StoreOptions
) -> dict[str, _Written]:
    stem.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".partial-{stem.name}."
    for killed in stem.parent.glob(f"{glob.escape(prefix)}{'?' * _RANDOM_LETTERS}"):
        shutil.rmtree(killed)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=stem.parent.absolute()) as staging:
        shards = [
            _Shard(job, Path(staging, f"{stem.name}.{n}{SUFFIXES[options.filetype]}"), options)
            for n, job in enumerate(jobs, 1)
        ]
        results = map_in_processes(_write_named_shard, shards)
        _report([problem for result in results for problem in result.problems])
        if not any(result.frames for result in results):
            raise InputError(f"{index}: no utterance gave any features")
        # The old index goes first: its offsets would point into the middle of the new archives.
        (index / "feats.scp").unlink(missing_ok=True)
        record_of(stem).unlink(missing_ok=True)
        for shard in shards:
            shard.path.replace(stem.with_name(shard.path.name))
    return {shard.path.name: result for shard, result in zip(shards, results, strict=True)}


def origins_of(locations: Iterable[str]) -> list[Origin]:
    """Return the records of the archives that hold some features, or none if any lacks one."""
    names = (_ARCHIVE.fullmatch(str(file)) for file in files_named(locations))
    stems = dict.fromkeys(name and name["stem"] for name in names)
    origins = [origin for stem in stems if stem and (origin := Origin.read(Path(stem)))]
    return origins if len(origins) == len(stems) else []


def _write_named_shard(shard: _Shard) -> _Written:
    """Blame an error, such as a full disk, on the archive rather than on its hidden draft."""
    reuse_freed_memory()
    try:
        return _write_shard(shard)
    except OSError as error:
        if not error.errno or error.filename not in (None, shard.path, str(shard.path)):
            raise
        archive = shard.path.parent.with_name(shard.path.name)
        raise OSError(error.errno, error.strerror, str(archive)) from None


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
