"""Read a large data.json on every core, in parts that are each a data.json of their own.

Only ESPnet1's layout is cut. A line end cannot lie within a string, so there a pattern finds the
ends of entries, and the parts' being valid JSON confirms it.
"""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from espst.base.distinct import distinct
from espst.base.errors import InputError
from espst.base.json_stream import JsonStream
from espst.base.reading import decode
from espst.base.system import forks_processes, usable_cores
from espst.data.utterances import Utterances

PART_SIZE = 8 << 20
_FEWEST_PARTS = 8
_MOST_WORKERS = 8
_ENTRY_END = b"\n        }"

Reader = Callable[[JsonStream], Utterances]
_job: tuple[Path, Reader]  # a worker's own; it inherits this, since a closure cannot be sent


def read_in_parts(path: Path, read: Reader) -> Utterances | None:
    """Return None unless all went well; reading the file whole then explains any fault."""
    workers = min(usable_cores(), _MOST_WORKERS) if forks_processes() else 1
    cuts = list(_cuts(path)) if workers > 1 and path.is_file() else []
    if len(cuts) < _FEWEST_PARTS:
        return None
    with ProcessPoolExecutor(workers, None, _take_job, (path, read)) as pool:
        try:
            whole = Utterances.joined(pool.map(_read_part, pairwise([None, *cuts, None])))
        except (InputError, BrokenExecutor):
            return None
        finally:
            pool.shutdown(cancel_futures=True)
    return whole if len(distinct(whole.column("id_hash"))) == len(whole) else None


def _cuts(path: Path) -> Iterator[int]:
    """Yield the places of some of the commas between entries."""
    with path.open("rb") as file:
        for start in range(PART_SIZE, path.stat().st_size, PART_SIZE):
            file.seek(start)
            if (found := file.read(PART_SIZE // 64).find(_ENTRY_END + b",")) >= 0:
                yield start + found + len(_ENTRY_END)


def _take_job(path: Path, read: Reader) -> None:
    global _job
    _job = path, read
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops them, without a traceback


def _read_part(commas: tuple[int | None, int | None]) -> Utterances:
    (path, read), (before, after) = _job, commas
    with path.open("rb") as file:
        start = file.seek(before + 1 if before else 0)
        raw = file.read(after - start if after else -1)
    text = decode(b'{"utts": {' * bool(before) + raw + b"}}" * bool(after), path)
    return read(JsonStream(path, chunks=iter([text])))
