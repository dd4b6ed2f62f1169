"""Read a large data.json on every core, in parts that are each a data.json of their own.

Only ESPnet1's layout is cut. A line end cannot lie within a string, so there a pattern finds the
ends of entries, and the parts' being valid JSON confirms it.
"""

import functools
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from espst.base.distinct import distinct
from espst.base.errors import InputError
from espst.base.forking import fork_workers, map_in_forks
from espst.base.json_stream import JsonStream
from espst.base.reading import decode
from espst.data.utterances import Utterances

PART_SIZE = 8 << 20
_FEWEST_PARTS = 8
_ENTRY_END = b"\n        }"

Reader = Callable[[JsonStream], Utterances]


def read_in_parts(path: Path, read: Reader) -> Utterances | None:
    """Return None unless all went well; reading the file whole then explains any fault."""
    cuts = list(_cuts(path)) if fork_workers() > 1 and path.is_file() else []
    if len(cuts) < _FEWEST_PARTS:
        return None
    read_part = functools.partial(_read_part, path, read)
    try:
        whole = Utterances.joined(map_in_forks(read_part, pairwise([None, *cuts, None])))
    except InputError:
        return None
    return whole if len(distinct(whole.column("id_hash"))) == len(whole) else None


def _cuts(path: Path) -> Iterator[int]:
    """Yield the places of some of the commas between entries."""
    with path.open("rb") as file:
        for start in range(PART_SIZE, path.stat().st_size, PART_SIZE):
            file.seek(start)
            if (found := file.read(PART_SIZE // 64).find(_ENTRY_END + b",")) >= 0:
                yield start + found + len(_ENTRY_END)


def _read_part(path: Path, read: Reader, commas: tuple[int | None, int | None]) -> Utterances:
    before, after = commas
    with path.open("rb") as file:
        start = file.seek(before + 1 if before else 0)
        raw = file.read(after - start if after else -1)
    text = decode(b'{"utts": {' * bool(before) + raw + b"}}" * bool(after), path)
    return read(JsonStream(path, chunks=iter([text])))
