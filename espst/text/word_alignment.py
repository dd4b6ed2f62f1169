"""Align the words of sentence pairs by IBM model 1 with a diagonal prior (Dyer et al., 2013)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Pair = tuple[Sequence[str], Sequence[str]]  # the source's words, and the target's

_STEM = 5  # letters; few pairs are too few to learn whole words from
_TENSION, _ITERATIONS, _SAME_STEM = 8.0, 6, 2.0


def align_words(pairs: Sequence[Pair]) -> list[NDArray[np.float64]]:
    """Return for each pair the chance (target words, source words) that one came from the other."""
    stems: dict[str, int] = {}

    def numbered(words: Sequence[str]) -> NDArray[np.int64]:
        return np.array([stems.setdefault(own.casefold()[:_STEM], len(stems)) for own in words])

    ids = [(numbered(source), numbered(target)) for source, target in pairs]
    cells = np.concatenate(
        [(source * len(stems) + target[:, None]).ravel() for source, target in ids]
    )
    links, link_of = np.unique(cells, return_inverse=True)
    sources, targets = np.divmod(links, len(stems))
    widths = np.concatenate([np.full(len(target), len(source)) for source, target in ids])
    word_of = np.repeat(np.arange(len(widths)), widths)
    offsets = np.concatenate([_offsets(len(target), len(source)).ravel() for source, target in ids])
    prior, table = np.exp(-_TENSION * offsets), np.ones(len(links))
    for _ in range(_ITERATIONS):
        chances = prior * table[link_of]
        chances /= np.bincount(word_of, chances)[word_of]
        # Names and loans are spelt alike in both languages.
        counts = np.bincount(link_of, chances) + _SAME_STEM * (sources == targets)
        table = counts / (np.bincount(sources, counts)[sources] + 1)
    ends = np.cumsum([len(source) * len(target) for source, target in ids])[:-1]
    return [
        own.reshape(len(target), -1)
        for own, (_, target) in zip(np.split(chances, ends), ids, strict=True)
    ]


def _offsets(rows: int, columns: int) -> NDArray[np.float64]:
    """Return each cell's distance from the diagonal."""
    first, second = ((np.arange(count) + 0.5) / count for count in (rows, columns))
    return abs(first[:, None] - second)
