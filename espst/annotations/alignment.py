"""The lines of a transcript, with the times that forced alignment gave them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from espst.annotations.drafts import as_annotations
from espst.annotations.segments import Segment, Word
from espst.annotations.tiers import Annotation, NewTier

_LEAST_ROOM = 0.1  # seconds, so that an annotation can be seen


@dataclass(frozen=True)
class AlignedLine:
    """A line that was not found in the speech has no times, and a score of 0.

    Attributes:
        line: its number in the text, from 1.
        score: 1 if the model hears just this text there, and near 0 if it hears another.
    """

    line: int
    text: str
    start: float | None = None
    end: float | None = None
    score: float = 0.0
    words: tuple[Word, ...] = ()
    characters: tuple[Word, ...] = ()

    def segment(self) -> Segment | None:
        if self.start is None or self.end is None or self.end <= self.start:
            return None
        return Segment(self.start, self.end, self.text, self.score, words=self.words)


def alignment_tiers(lines: Sequence[AlignedLine], duration: float) -> list[NewTier]:
    found = [segment for line in lines if (segment := line.segment())]
    scores = [Annotation(own.start, own.end, f"{own.confidence:.2f}") for own in found]
    parts = {
        name: as_annotations(own for line in lines for own in getattr(line, name))
        for name in ("words", "characters")
    }
    return [
        NewTier("transcript", [Annotation(own.start, own.end, own.text) for own in found]),
        NewTier("score", scores, parent="transcript", is_association=True),
        *(NewTier(name, own, parent="transcript") for name, own in parts.items()),
        NewTier("unaligned", [*_unaligned(lines, duration)]),
    ]


def _unaligned(lines: Sequence[AlignedLine], duration: float) -> Iterator[Annotation]:
    """Put the lines that were not found between their neighbours, so that no text is lost."""
    runs = [[*own] for _, own in itertools.groupby(lines, lambda line: bool(line.segment()))]
    start = 0.0
    for run, after in itertools.zip_longest(runs, runs[1:]):
        if run[-1].segment():
            start = max(start, run[-1].end or 0)
            continue
        end = (after[0].start or 0.0) if after else duration
        start = start if after else max(min(start, end - _LEAST_ROOM), 0)
        end = round(max(end, start + _LEAST_ROOM), 3)
        yield Annotation(start, end, " | ".join(line.text for line in run))
        start = end
