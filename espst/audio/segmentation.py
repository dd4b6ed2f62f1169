"""Cut a recording at its pauses, into pieces like those that a model was trained on."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from espst.audio.vad import DEAD, FRAME, decibels, speech_regions
from espst.kaldi.matrices import Matrix

LONGEST = 28.0  # seconds; recipes train on up to 30, which is also Whisper's window

_MARGIN = 0.6  # seconds of quiet that a model hears on each side of the speech
_EVEN_PAUSE = 0.45  # a longer one counts for a cut, and a shorter one against
_PAUSE_WEIGHT = 4.0
_SURE_PAUSE = 2.0
_STRETCH = 100  # frames; speech with no pause may be cut once in this many


@dataclass(frozen=True)
class DurationPrior:
    """Utterances' median length in seconds, and the standard deviation of its logarithm."""

    typical: float = 6.0
    spread: float = 0.7

    @classmethod
    def of(cls, seconds: Matrix) -> "DurationPrior":
        return cls(float(np.median(seconds)), max(float(np.log(seconds).std()), 0.25))

    def cost(self, seconds: float) -> float:
        return (math.log(seconds / self.typical) / self.spread) ** 2 / 2


class Span(NamedTuple):
    """In frames: speech from `start` to `end`, and with its margins from `first` to `last`."""

    first: int
    start: int
    end: int
    last: int


def find_spans(power: Matrix, lengths: DurationPrior) -> list[Span]:
    """Choose the cuts that best trade long pauses against likely lengths, by dynamic programming.

    No fixed pause would serve: one speaker's hesitation is longer than another's full stop.
    """
    levels = decibels(power)
    regions = [part for own in speech_regions(power) for part in _parts(own, levels)]
    atoms = _with_margins(regions, levels)
    pauses = [(after.start - before.end) * FRAME for before, after in pairwise(atoms)]
    gains = [0.0, *(_PAUSE_WEIGHT * math.log(max(p, FRAME) / _EVEN_PAUSE) for p in pauses)]
    costs, starts = [0.0], []
    for index, atom in enumerate(atoms):
        choices = []
        for start in range(index, -1, -1):
            seconds = (atom.last - atoms[start].first) * FRAME
            if start < index and (seconds > LONGEST or pauses[start] >= _SURE_PAUSE):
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
    """Divide unbroken speech at its quietest frames, for when there is no better place."""
    start, end = stretch
    windows = range(start + _STRETCH // 2, end - _STRETCH, _STRETCH)
    cuts = [first + int(levels[first : first + _STRETCH // 2].argmin()) for first in windows]
    return list(pairwise([start, *cuts, end]))


def _with_margins(stretches: list[tuple[int, int]], levels: Matrix) -> list[Span]:
    """A margin stops half way to the next speech, and where an editor's silence begins."""
    middles = [(before[1] + after[0]) // 2 for before, after in pairwise(stretches)]
    limits, margin, spans = pairwise([0, *middles, len(levels)]), round(_MARGIN / FRAME), []
    for (start, end), (lowest, highest) in zip(stretches, limits, strict=False):
        before = levels[max(start - margin, lowest) : start][::-1]
        after = levels[end : min(end + margin, highest)]
        spans.append(Span(start - _live(before), start, end, end + _live(after)))
    return spans


def _live(levels: Matrix) -> int:
    """Count the frames up to the first two dead ones, with those."""
    dead = np.flatnonzero(np.maximum(levels[:-1], levels[1:]) < DEAD)
    return int(dead[0]) + 2 if len(dead) else len(levels)
