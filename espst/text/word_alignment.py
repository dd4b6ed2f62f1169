"""Align the words of sentence pairs.

IBM model 1 with a diagonal prior (Dyer et al., 2013) starts an HMM (Vogel et al., 1996), which
keeps articles and prepositions with their neighbours.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Pair = tuple[Sequence[str], Sequence[str]]  # the source's words, and the target's
Chances = NDArray[np.float64]  # (target words, source words)

_STEM = 5  # letters; few pairs are too few to learn whole words from
_MODEL1_ITERATIONS, _HMM_ITERATIONS = 6, 3
_TENSION, _JUMP_COST = 8.0, 0.8
_SAME_STEM = 2.0  # names and loans are spelt alike in both languages
_UNSEEN = 10.0  # or a rare word would explain all that no other word does


def align_words(pairs: Sequence[Pair]) -> list[Chances]:
    """Return for each pair the chance that each target word came from each source word."""
    lexicon = _Lexicon(pairs)
    priors = [np.exp(-_TENSION * _offsets(len(target), len(source))) for source, target in pairs]
    aligned = [_normalised(own) for own in priors]
    for _ in range(_MODEL1_ITERATIONS):
        found = zip(lexicon.estimated(aligned), priors, strict=True)
        aligned = [_normalised(own * prior) for own, prior in found]
    for _ in range(_HMM_ITERATIONS):
        found = zip(lexicon.estimated(aligned), priors, strict=True)
        aligned = [_forward_backward(own * np.sqrt(prior)) for own, prior in found]
    return aligned


class _Lexicon:
    """The pairs of stems that meet in some sentence pair."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        stems: dict[str, int] = {}

        def numbered(words: Sequence[str]) -> NDArray[np.int64]:
            return np.array([stems.setdefault(w.casefold()[:_STEM], len(stems)) for w in words])

        ids = [(numbered(source), numbered(target)) for source, target in pairs]
        cells = [(source * len(stems) + target[:, None]).ravel() for source, target in ids]
        links, self._link_of = np.unique(np.concatenate(cells), return_inverse=True)
        self._sources, self._targets = np.divmod(links, len(stems))
        self._ends = np.cumsum([len(own) for own in cells])[:-1]

    def estimated(self, aligned: Sequence[Chances]) -> list[Chances]:
        """Return each target word's probability as the translation of each source word."""
        counts = np.bincount(self._link_of, np.concatenate([own.ravel() for own in aligned]))
        counts = counts + _SAME_STEM * (self._sources == self._targets)
        table = counts / (np.bincount(self._sources, counts)[self._sources] + _UNSEEN) + 1e-12
        parts = zip(np.split(table[self._link_of], self._ends), aligned, strict=True)
        return [own.reshape(like.shape) for own, like in parts]


def _forward_backward(emissions: Chances) -> Chances:
    places = np.arange(emissions.shape[1])
    jumps = _normalised(np.exp(-_JUMP_COST * abs(places - places[:, None] - 0.5)))
    forward, backward, expected = np.empty_like(emissions), np.ones_like(emissions), jumps[0]
    for word, own in enumerate(emissions):
        forward[word] = _normalised(expected * own)
        expected = forward[word] @ jumps
    for word in range(len(emissions) - 1, 0, -1):
        backward[word - 1] = _normalised(jumps @ (backward[word] * emissions[word]))
    return _normalised(forward * backward)


def _normalised(rows: Chances) -> Chances:
    return rows / rows.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def _offsets(rows: int, columns: int) -> Chances:
    """Return each cell's distance from the diagonal."""
    first, second = ((np.arange(count) + 0.5) / count for count in (rows, columns))
    return abs(first[:, None] - second)
