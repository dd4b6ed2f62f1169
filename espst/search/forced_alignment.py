"""CTC forced alignment: of one sentence's tokens, and of a whole text to a long recording."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

_UNLISTED = 4.0  # the cost of a frame of speech that no line accounts for, in nats
_SKIP = 6.0  # that of leaving out a line
_FLOOR = 8.0  # the most that a frame can cost, as CTC is too sure of its mistakes
_ANCHOR, _MOST_REPEATS = 7, 6  # the tokens of an anchor, and its occurrences in the text
_SLACK_ANCHORS, _SLACK_LINES, _BLOCK = 12, 10, 200


def force_align(log_probs: Floats, tokens: Sequence[int]) -> Indices | None:
    """Return each token's start and exclusive end frame (tokens, 2); None if they cannot fit.

    This is the Viterbi path of the tokens through CTC log-posteriors (frames, vocabulary).
    """
    labels = np.zeros(2 * len(tokens) + 1, np.intp)
    labels[1::2] = tokens
    skipping = _skipping(labels)
    scores = np.full(len(labels) + 2, -np.inf)  # two states of padding come first
    scores[2], steps = 0, []
    for frame in log_probs:
        choices = _choices(scores, skipping)
        steps.append(choices.argmax(axis=0).astype(np.int8))
        scores[2:] = choices.max(axis=0) + frame[labels]
    if scores[-2:].max() == -np.inf:
        return None
    path = [len(labels) - 2 + int(scores[-2:].argmax())]
    for step in steps[:0:-1]:
        path.append(path[-1] - int(step[path[-1]]))
    states = np.arange(1, len(labels), 2)
    return np.stack([np.searchsorted(path[::-1], states, side) for side in ("left", "right")], 1)


def _skipping(labels: Indices) -> Floats:
    """Return 0 for the states that may follow the token before, with no blank between."""
    return np.where((labels != np.roll(labels, 2)) & (labels > 0), 0, -np.inf)


def _choices(scores: Floats, skipping: Floats) -> Floats:
    """Return the scores (3, states) of staying, and of coming from one and from two states back."""
    return np.stack([scores[2:], scores[1:-1], scores[:-2] + skipping])


def relative_to_best(log_probs: Floats) -> Floats:
    """Return each token's log-ratio to the frame's likeliest, which is comparable across frames."""
    ratios: Floats = log_probs - log_probs.max(axis=1, keepdims=True)
    return ratios.clip(min=-_FLOOR)


def locate_lines(
    log_ratios: Floats, pauses: Floats, lines: Sequence[Sequence[int]]
) -> dict[int, tuple[int, int]]:
    """Return the start and exclusive end frame of each line that is spoken, by its index.

    A state between lines takes in speech that is not in the text, and leads on to any later line.
    Each frame is tried only against the lines that nearby anchors allow. A path remembers only its
    lines, so memory grows with the frames and the text, not with their product.

    Args:
        log_ratios: (frames, vocabulary), from `relative_to_best`.
        pauses: (frames,), the cost of each frame's lying within a line.
        lines: each has a token at least.
    """
    search, best = _LineSearch(lines), log_ratios.argmax(axis=1)
    between = np.maximum(log_ratios[:, 0], -_UNLISTED)
    anchors = _anchors(best, lines)
    frames = [frame for frame, _ in anchors]
    for start in range(0, len(log_ratios), _BLOCK):
        stop = min(start + _BLOCK, len(log_ratios))
        before = bisect.bisect(frames, start) - _SLACK_ANCHORS
        after = bisect.bisect(frames, stop) + _SLACK_ANCHORS
        first = max(anchors[before][1] - _SLACK_LINES, 0) if before >= 0 else 0
        last = anchors[after][1] + _SLACK_LINES + 1 if after < len(anchors) else len(lines)
        search.restrict(first, min(last, len(lines)), start)
        for frame in range(start, stop):
            search.step(frame, log_ratios[frame] - pauses[frame], between[frame])
    return search.finish(len(log_ratios))


def _anchors(best: Indices, lines: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """Return the frames and lines of the longest ordered chain of runs that CTC got right."""
    places = defaultdict(list)
    for number, line in enumerate(lines):
        for at in range(len(line) - _ANCHOR + 1):
            places[tuple(line[at : at + _ANCHOR])].append((number, at))
    frames = np.flatnonzero((best != np.r_[0, best[:-1]]) & (best > 0))
    heard = best[frames].tolist()
    ends: list[tuple[int, int]] = []  # the least last place of a chain of each length
    chains: list[Any] = []
    for at, frame in enumerate(frames.tolist()):
        found = places.get(tuple(heard[at : at + _ANCHOR]), [])
        for place in found[::-1] if len(found) <= _MOST_REPEATS else ():
            length = bisect.bisect_left(ends, place)
            link = (frame, place[0]), chains[length - 1] if length else None
            ends[length : length + 1], chains[length : length + 1] = [place], [link]
    anchors, chain = [], chains[-1] if chains else None
    while chain:
        anchor, chain = chain
        anchors.append(anchor)
    return anchors[::-1]


class _Spoken(NamedTuple):
    """A line that a path has been through, and the one before it."""

    line: int
    start: int
    end: int
    before: "_Spoken | None"


class _LineSearch:
    """A line's states are a gap, and then its tokens with blanks between. A last gap ends them."""

    def __init__(self, lines: Sequence[Sequence[int]]) -> None:
        self._gaps = np.cumsum([0, *(2 * len(line) for line in lines)])
        self._labels = np.zeros(self._gaps[-1] + 1, np.intp)
        self._labels[1::2] = [token for line in lines for token in line]
        self._skipping = _skipping(self._labels)
        self._skipping[self._gaps[:-1] + 1] = -np.inf
        self._scores = np.full(len(self._labels) + 2, -np.inf)
        self._scores[2] = 0
        self._starts = np.zeros(len(self._scores), np.intp)  # the frame at which each line began
        self._histories = np.full(len(self._scores), None, object)
        self._first = self._last = 0

    def restrict(self, first: int, last: int, frame: int) -> None:
        """Go on with the lines from `first` to before `last`. Neither may move back."""
        self._last = last
        self._leave_lines(self._gaps[self._first : last + 1] + 2, frame)
        self._scores[self._gaps[self._first] + 2 : self._gaps[first] + 2] = -np.inf
        self._first = first

    def step(self, frame: int, emissions: Floats, between: float) -> None:
        gaps = self._gaps[self._first : self._last + 1] + 2
        self._leave_lines(gaps, frame)
        self._starts[gaps] = frame
        low, high = gaps[0], gaps[-1] + 1
        choices = _choices(self._scores[low - 2 : high], self._skipping[low - 2 : high - 2])
        steps = choices.argmax(axis=0)
        steps[gaps - low] = 0
        waiting, sources = self._scores[gaps] + between, np.arange(low, high) - steps
        self._scores[low:high] = choices.max(axis=0) + emissions[self._labels[low - 2 : high - 2]]
        self._scores[gaps] = waiting
        self._starts[low:high] = self._starts[sources]
        self._histories[low:high] = self._histories[sources]

    def _leave_lines(self, gaps: Indices, frame: int) -> None:
        """Move paths from each line's last token to the next gap, and on past lines left out."""
        scores, histories = self._scores, self._histories
        for index in np.flatnonzero(scores[gaps[1:] - 1] > scores[gaps[1:]]):
            last = gaps[index + 1] - 1
            spoken = _Spoken(
                self._first + int(index), int(self._starts[last]), frame, histories[last]
            )
            scores[last + 1], histories[last + 1] = scores[last], spoken
        ramp = _SKIP * np.arange(len(gaps))
        reached = np.maximum.accumulate(own := scores[gaps] + ramp)
        origins = np.maximum.accumulate(np.where(own >= reached, np.arange(len(gaps)), 0))
        scores[gaps], histories[gaps] = reached - ramp, histories[gaps[origins]]

    def finish(self, frames: int) -> dict[int, tuple[int, int]]:
        self._leave_lines(self._gaps[self._first :] + 2, frames)
        found, spoken = {}, self._histories[-1]
        while spoken:
            found[spoken.line], spoken = (spoken.start, spoken.end), spoken.before
        return found
