"""Digests of the rows that a model has learnt from, so that no later test set holds one of them."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from espst.base.distinct import distinct
from espst.base.forking import map_in_forks
from espst.base.writing import atomic_open
from espst.models.run_inputs import RUN_INPUTS
from espst.text import moses

_SPEED = re.compile(r"^sp[\d.]+-")
_NO_LETTER = re.compile(r"[\W_]+")
_EDGE = 4  # letters
ROWS_A_PART = 50_000


class RowTexts(NamedTuple):
    id: str
    transcript: str
    translation: str


def _letters(text: str) -> str:
    return _NO_LETTER.sub("", (moses.unescape(text) if "&" in text else text).casefold())


def _with_id(name: str, texts: Iterable[str]) -> Iterator[str]:
    """An id alone may be another corpus's. With one end of a text, it survives a correction."""
    key = _SPEED.sub("", name)
    for letters in filter(None, texts):
        yield from (f"{key} {letters[:_EDGE]}", f"{letters[-_EDGE:]} {key}")


def _keys(row: RowTexts) -> list[str]:
    texts = [*map(_letters, row[1:])]
    return [*texts, *_with_id(row.id, texts)]


def _digests(keys: Iterable[str]) -> NDArray[np.uint64]:
    hashed = bytearray()
    for key in filter(None, keys):
        hashed += hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
    return np.frombuffer(hashed, "<u8")


def trained_rows_file(model: Path) -> Path:
    return model.with_name(RUN_INPUTS) / "rows.u64"


class TrainedRows:
    def __init__(self, *digests: NDArray[np.uint64]) -> None:
        self._digests = distinct(np.concatenate([np.zeros(0, np.uint64), *digests]))

    @classmethod
    def of(cls, rows: Iterable[RowTexts]) -> "TrainedRows":
        return cls(_digests(key for row in rows for key in _keys(row)))

    @classmethod
    def of_parts(cls, rows: Callable[[slice], Iterable[RowTexts]], count: int) -> "TrainedRows":
        """Digest a large set on every core. `rows` gives any part of the `count` rows."""
        parts = [slice(start, start + ROWS_A_PART) for start in range(0, count, ROWS_A_PART)]
        mapping = map_in_forks if len(parts) > 1 else map
        return cls(*mapping(lambda part: cls.of(rows(part))._digests, parts))

    @classmethod
    def beside(cls, model: Path) -> "TrainedRows":
        """They are unknown, and so empty, for a model of ESPnet1 or of the first release."""
        path = trained_rows_file(model)
        return cls(np.fromfile(path, "<u8")) if path.is_file() else cls()

    def write(self, model: Path) -> None:
        with atomic_open(trained_rows_file(model)) as file:
            file.write(self._digests.astype("<u8").data)

    def __bool__(self) -> bool:
        return bool(len(self._digests))

    def __or__(self, other: "TrainedRows") -> "TrainedRows":
        return TrainedRows(self._digests, other._digests)

    def has(self, row: RowTexts, by_text: bool = True) -> bool:
        """Say whether it has the row's sentence, or the row itself before some correction."""
        sentence = _letters(row.transcript or row.translation)
        corrected = _with_id(row.id, map(_letters, row[1:]))
        return bool(self._found([sentence * by_text, *corrected]).any())

    def has_unchanged(self, row: RowTexts) -> bool:
        return bool(self._found(_keys(row)).all())

    def _found(self, keys: Iterable[str]) -> NDArray[np.bool_]:
        wanted, known = _digests(keys), self._digests
        found: NDArray[np.bool_] = known.searchsorted(wanted) < known.searchsorted(wanted, "right")
        return found
