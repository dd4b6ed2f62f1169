"""Utterances, and a compact sequence of a million of them."""

import functools
import marshal
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from espst.text.dictionary import Dictionary

_BYTES = "start", "end"  # of an utterance's record
_COLUMNS = (*_BYTES, "frames", "width", "target", "source", "category", "checksum", "id_hash")


def frames_for_ctc(tokens: Sequence[int]) -> int:
    """A frame for each token, and one for the blank between each pair of repeats."""
    return len(tokens) + sum(a == b for a, b in pairwise(tokens))


class Text:
    """One element of `output`, as it was written. It is false if there is no such element."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.entry = entry
        self.tokenid: str = entry.get("tokenid", "")

    def __bool__(self) -> bool:
        return bool(self.entry)

    @functools.cached_property
    def ids(self) -> list[int]:
        return list(map(int, self.tokenid.split()))

    def words(self, dictionary: Dictionary) -> str:
        """The text itself where it is given, since the ids may hold unknown tokens."""
        return str(self.entry["text"]) if "text" in self.entry else dictionary.text(self.ids)


NO_TEXT = Text({})


@dataclass(slots=True)
class Utterance:
    """`target` and `source` are the first and second output.

    In ST they are the translation and the transcript. An utterance of text alone has no
    `location`, and its `frames` are the tokens that the model reads.
    """

    id: str
    location: str
    filetype: str
    shape: Sequence[int]
    target: Text = NO_TEXT
    source: Text = NO_TEXT
    speaker: str | None = None
    category: str = ""

    @property
    def frames(self) -> int:
        return self.shape[0]

    def checksum(self, more: object) -> int:
        """Cover the id, the frames, the target, and whatever else training reads."""
        return zlib.crc32(f"{self.id} {self.frames} {self.target.tokenid}, {more}".encode())


@dataclass(frozen=True)
class Utterances:
    """One block of bytes, and a table of numbers about each utterance.

    Python objects would take ten times the memory, and a forked worker would copy them merely by
    counting references. An Utterance is made when it is asked for.
    """

    _records: bytearray
    _table: NDArray[np.int64]
    _categories: dict[str, int]

    @classmethod
    def of(cls, utterances: Iterable[Utterance]) -> "Utterances":
        records, numbers = bytearray(), array("q")
        categories: dict[str, int] = {}
        for u in utterances:
            start, target, source = len(records), u.target.tokenid, u.source.tokenid
            texts: Any = u.target.entry, u.source.entry
            records += marshal.dumps(
                (u.id, u.location, u.filetype, list(u.shape), texts, u.speaker, u.category)
            )
            numbers.extend((start, len(records), u.frames, u.shape[1] if u.shape[1:] else 1))
            numbers.extend((len(target.split()) if u.target else -1, len(source.split())))
            numbers.append(categories.setdefault(u.category, len(categories)))
            numbers.append(u.checksum(source))
            numbers.append(hash(u.id))
        return cls(records, np.frombuffer(numbers, np.int64).reshape(-1, len(_COLUMNS)), categories)

    @classmethod
    def joined(cls, parts: Iterable["Utterances"]) -> "Utterances":
        records, tables, category = bytearray(), [], _COLUMNS.index("category")
        categories: dict[str, int] = {}
        for part in parts:
            table = part._table.copy()
            table[:, :2] += len(records)
            numbers = [categories.setdefault(name, len(categories)) for name in part._categories]
            table[:, category] = np.array(numbers)[table[:, category]]
            records += part._records
            tables.append(table)
        return cls(records, np.concatenate(tables), categories)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Utterance:
        start, end = self._table[index, :2].tolist()
        key, location, filetype, shape, texts, *labels = marshal.loads(self._records[start:end])
        return Utterance(key, location, filetype, shape, Text(texts[0]), Text(texts[1]), *labels)

    def __iter__(self) -> Iterator[Utterance]:
        return map(self.__getitem__, range(len(self)))

    def take(self, chosen: NDArray[Any] | slice) -> "Utterances":
        """Select by indices, by a mask or by a slice."""
        return Utterances(self._records, self._table[chosen], self._categories)

    def column(self, name: str) -> NDArray[np.int64]:
        """Return a number for each utterance.

        They are `frames` and their `width`; the tokens in `source` and in `target`, which is -1 if
        there is none; the `category`, from 0; a `checksum` of the id, frames and tokens; and an
        `id_hash`, which holds only in this process and those forked from it.
        """
        return self._table[:, _COLUMNS.index(name)]

    def ids(self) -> list[str]:
        return [utterance.id for utterance in self]
