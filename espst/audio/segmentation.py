"""Split a long recording at pauses, into segments about as long as the training utterances."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from espst.audio.energy_vad import DIGITAL_SILENCE, FRAME, decibels
from espst.audio.vad import Activity
from espst.kaldi.matrices import Matrix

LONGEST = 28.0  # seconds; recipes train on up to 30, which is also Whisper's window
FORCED_CUT_PAUSE = 2.0  # seconds; no segment holds a pause this long

_MARGIN = 0.6  # seconds of non-speech context kept on each side of a segment
_EVEN_PAUSE = 0.45  # seconds; a longer pause favours a cut, and a shorter one penalises it
_PAUSE_WEIGHT = 4.0
_STRETCH = 100  # frames; speech with no pause gets one candidate cut in this many


@dataclass(frozen=True)
class DurationPrior:
    """A log-normal prior on durations: the median in seconds, and the log standard deviation."""

    typical: float = 6.0
    spread: float = 0.7

    @classmethod
    def of(cls, seconds: Matrix) -> "DurationPrior":
        return cls(float(np.median(seconds)), max(float(np.log(seconds).std()), 0.25))

    def cost(self, seconds: float) -> float:
        return (math.log(seconds / self.typical) / self.spread) ** 2 / 2


class Span(NamedTuple):
    """A segment in frames: speech from `start` to `end`, with margins from `first` to `last`."""

    first: int
    start: int
    end: int
    last: int


def find_spans(activity: Activity, lengths: DurationPrior) -> list[Span]:
    """Choose cuts by dynamic programming, trading pause length against the duration prior.

    A fixed pause threshold fails, as one speaker's hesitation outlasts another's sentence break.
    """
    levels = decibels(activity.power)
    regions = [part for own in activity.regions for part in _parts(own, levels)]
    atoms = _with_margins(regions, levels)
    pauses = [(after.start - before.end) * FRAME for before, after in pairwise(atoms)]
    gains = [0.0, *(_PAUSE_WEIGHT * math.log(max(p, FRAME) / _EVEN_PAUSE) for p in pauses)]
    costs, starts = [0.0], []
    for index, atom in enumerate(atoms):
        choices = []
        for start in range(index, -1, -1):
            seconds = (atom.last - atoms[start].first) * FRAME
            if start < index and (seconds > LONGEST or pauses[start] >= FORCED_CUT_PAUSE):
                break
            choices.append((costs[start] - gains[start] + lengths.cost(seconds), start))
        costs.append(min(choices)[0])
        starts.append(min(choices)[1])
    spans, index = [], len(atoms) - 1
    while index >= 0:
        spans.append(Span(*atoms[starts[index]][:2], *atoms[index][2:]))
        index = starts[index] - 1
    return spans[::-1]


def _parts(stretch: tuple[int, int], levels: Matrix) -> list[tuple[int, int]]:
    """Split continuous speech at its quietest frames, to give fallback cut points."""
    start, end = stretch
    windows = range(start + _STRETCH // 2, end - _STRETCH, _STRETCH)
    cuts = [first + int(levels[first : first + _STRETCH // 2].argmin()) for first in windows]
    return list(pairwise([start, *cuts, end]))


def _with_margins(stretches: list[tuple[int, int]], levels: Matrix) -> list[Span]:
    """Add margins, which stop half way to the next speech region or at digital silence."""
    middles = [(before[1] + after[0]) // 2 for before, after in pairwise(stretches)]
    limits, margin, spans = pairwise([0, *middles, len(levels)]), round(_MARGIN / FRAME), []
    for (start, end), (lowest, highest) in zip(stretches, limits, strict=False):
        before = levels[max(start - margin, lowest) : start][::-1]
        after = levels[end : min(end + margin, highest)]
        spans.append(Span(start - _live(before), start, end, end + _live(after)))
    return spans


def _live(levels: Matrix) -> int:
    """Count the frames up to and including the first two consecutive ones of digital silence."""
    dead = np.flatnonzero(np.maximum(levels[:-1], levels[1:]) < DIGITAL_SILENCE)
    return int(dead[0]) + 2 if len(dead) else len(levels)


def spans_within(activity: Activity, lengths: DurationPrior, first: int, last: int) -> list[Span]:
    """As `find_spans`, for the frames from `first` to before `last`."""
    inside = ((max(a, first) - first, min(b, last) - first) for a, b in activity.regions)
    part = Activity(activity.power[first:last], [(a, b) for a, b in inside if a < b])
    return [Span(*(first + frame for frame in span)) for span in find_spans(part, lengths)]
