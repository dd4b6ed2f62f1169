"""Tiers of timed text, as ELAN and Praat files both have them."""

import bisect
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from espst.base.errors import InputError
from espst.base.reading import read_text

MOST_BYTES = 100_000_000

_WORD_SECONDS = 1.0


class Annotation(NamedTuple):
    """Its times are in seconds from the start of the recording."""

    start: float
    end: float
    text: str

    def shared_with(self, other: "Annotation") -> float:
        return min(self.end, other.end) - max(self.start, other.start)

    def is_same_speech(self, other: "Annotation") -> bool:
        """Say whether over half of the shorter of the two lies in the other."""
        return 2 * self.shared_with(other) > min(self.end - self.start, other.end - other.start)


@dataclass(frozen=True, kw_only=True)
class Tier:
    """A tier that was read. Words that subdivide a phrase are joined into it.

    Attributes:
        kind: ELAN's tier type.
        timed_by: the tier whose annotations give the times, which may be this one.
        has_words: the file has an annotation for each word.
        untimed: how many annotations have text but no place in the recording.
    """

    name: str
    annotations: Sequence[Annotation]
    timed_by: str
    kind: str = ""
    speaker: str = ""
    has_parent: bool = False
    has_words: bool = False
    untimed: int = 0

    @property
    def texts(self) -> list[str]:
        return [own.text for own in self.annotations if own.text]


class NewTier(NamedTuple):
    """A tier to write. Its annotations are in order, and do not overlap.

    Attributes:
        is_association: each annotation has the times of one of the parent's, and labels it.
    """

    name: str
    annotations: Sequence[Annotation]
    speaker: str = ""
    parent: str = ""
    is_association: bool = False


class TierFile(Protocol):
    """An ELAN file or a TextGrid, with the recording that its times are of."""

    path: Path
    recording: Path | None
    media_names: Sequence[str]
    tiers: Sequence[Tier]

    def with_tiers(self, added: Sequence[NewTier], folder: Path) -> str:
        """Return the content of a file for `folder`, with all of this one's and further tiers."""


def read_limited(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: has over {MOST_BYTES:,} bytes; divide the recording")
    return read_text(path)


def speaker_in(name: str) -> str:
    """Return the `A` of `tx@A`, of `tx@A (2)` for speech that overlaps, or of `A - words`."""
    match = re.fullmatch(r"[^@]*@(.+?)(?: \(\d+\))?|(.+) - (?:words|phones)", name)
    return (match[1] or match[2]).strip() if match else ""


def are_words(texts: Sequence[str], seconds: Sequence[float]) -> bool:
    """A sentence's number has no spaces either, and nor has Thai; but they last longer."""
    single = sum(len(text.split()) == 1 for text in texts)
    return bool(texts) and single >= 0.8 * len(texts) and statistics.median(seconds) < _WORD_SECONDS


def joined(annotations: Sequence[Annotation]) -> Annotation:
    text = " ".join(own.text for own in annotations if own.text)
    return Annotation(min(a.start for a in annotations), max(a.end for a in annotations), text)


class Timeline:
    """Finds the annotations that overlap a stretch of time, without looking at them all."""

    def __init__(self, annotations: Iterable[Annotation]) -> None:
        self._annotations = sorted(annotations)
        self._reach = list(itertools.accumulate((own.end for own in self._annotations), max))

    def overlapping(self, stretch: Annotation) -> Iterator[Annotation]:
        first = bisect.bisect_right(self._reach, stretch.start)
        last = bisect.bisect_left(self._annotations, (stretch.end,))
        return (own for own in self._annotations[first:last] if own.end > stretch.start)

    def same_speech(self, stretch: Annotation) -> list[Annotation]:
        return list(filter(stretch.is_same_speech, self.overlapping(stretch)))
