"""The pitch tracker's Viterbi search, in which a jump of n lags costs n squared.

A frame's work is too little for numpy, so many utterances are searched in step.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from espst.kaldi.matrices import Matrix


def best_paths(costs: Sequence[Matrix], penalty: float) -> list[NDArray[np.intp]]:
    """Return the cheapest lags (frames,) through each utterance's costs (frames, lags)."""
    lengths = np.array([len(own) for own in costs])
    order = np.argsort(-lengths)
    # The utterances' first frames come first, and so on. Those that end early drop off the end.
    counts = len(costs) - np.searchsorted(np.sort(lengths), np.arange(lengths.max()), "right")
    starts, ranks = np.r_[0, counts.cumsum()], np.argsort(order)
    packed = np.empty((starts[-1], costs[0].shape[1]), np.float32)
    for rank, own in zip(ranks, costs, strict=True):
        packed[starts[: len(own)] + rank] = own
    steps = [slice(*own) for own in itertools.pairwise(starts.tolist())]
    jumps, path = _jumps(packed.shape[1], penalty), np.empty(len(packed), np.intp)
    for before, now in itertools.pairwise(packed[own] for own in steps):
        now += jumps.cheapest_arrivals(before[: len(now)])
    following = path[:0]
    for step in reversed(steps):
        packed[step][: len(following)] += jumps.costs[following]
        path[step] = following = packed[step].argmin(axis=1)
    return [path[starts[:length] + rank] for rank, length in zip(ranks, lengths, strict=True)]


class _Jumps:
    """Each table is (lags, lags), and has a row for each lag that may be a frame's cheapest."""

    def __init__(self, count: int, penalty: float) -> None:
        lags = np.arange(count, dtype=np.float32)
        offsets = lags - lags[:, None]
        self._penalty, self._scale = np.float32(penalty), np.float32(0.5 / penalty)
        self.costs, self._halves = self._penalty * np.square(offsets), lags[1:] + 0.5
        self._slopes = self._scale / np.where(offsets, offsets, np.inf)
        self._middles = (lags + lags[:, None]) / 2 + 1
        # Added to a crossing, these make it a lower bound above the cheapest lag, or an upper one.
        self._unless_above = np.where(offsets > 0, 0, -np.inf).astype(np.float32)
        self._unless_below = np.where(offsets < 0, 0, np.where(offsets, np.inf, -np.inf)).astype(
            np.float32
        )

    def cheapest_arrivals(self, before: Matrix) -> Matrix:
        """Map a frame's costs (utterances, lags) to those of reaching each lag, less a constant.

        A lag's best predecessor must beat its two neighbours and the cheapest lag. Few pairs pass
        those tests, which avoids nearly all of the lags x lags sums.
        """
        count, cheapest = before.shape[1], before.argmin(axis=1)
        before = before - before[np.arange(len(before)), cheapest][:, None]
        crossings = before * self._slopes[cheapest] + self._middles[cheapest]
        firsts, ends = (
            crossings + self._unless_above[cheapest],
            crossings + self._unless_below[cheapest],
        )
        # Lag j is a better predecessor of lag i than lag j + 1 is, for i below turns[j].
        turns = (before[:, 1:] - before[:, :-1]) * self._scale + self._halves
        np.maximum(firsts[:, 1:], turns, out=firsts[:, 1:])
        np.minimum(ends[:, :-1], turns, out=ends[:, :-1])
        firsts, ends = (
            np.floor(np.maximum(firsts, 0)).ravel(),
            np.floor(np.minimum(ends, count)).ravel(),
        )
        sources = (ends > firsts).nonzero()[0]
        widths = (ends[sources] - firsts[sources]).astype(np.intp)
        shifts = ends[sources].astype(np.intp) - sources % count - widths.cumsum()
        distances = shifts.repeat(widths)
        distances += np.arange(len(distances))
        totals = before.ravel()[sources].repeat(widths) + self.costs[0][abs(distances)]
        best = self.costs[cheapest]
        np.minimum.at(best.ravel(), sources.repeat(widths) + distances, totals)
        return np.asarray(best)


_jumps = functools.cache(_Jumps)
