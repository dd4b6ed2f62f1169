"""Make up sentence pairs by passing from one real pair to another between their phrases.

Unlike a string of random phrases, a spliced pair starts and ends as sentences do, and any two
neighbouring words of its target are neighbours in the corpus too. So the translator learns what
each phrase means, and still writes fluently.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from espst.text.aligned_pairs import AlignedCorpus, AlignedPair, TokenPair, Words

_JUMP = 0.6  # the chance of leaving a pair after each of its phrases
_TRIES = 40
_SHORTEST, _LONGEST = 0.75, 1.1  # a new source, as a share of the old


class _Phrase(NamedTuple):
    """`before` is the target's word before it, and is empty at the start of a sentence."""

    source: Words
    target: Words
    before: tuple[int, ...]
    is_last: bool


class PhraseSplicer:
    """Replaces a share `rate` of the pairs that it is given."""

    def __init__(self, corpus: AlignedCorpus, rate: float) -> None:
        self._corpus, self._rate = corpus, rate
        self._phrases = [phrase for pair in corpus.pairs for phrase in _phrases(pair)]
        self._after = defaultdict[tuple[int, ...], list[int]](list)
        self._starting = defaultdict[tuple[int, ...], list[int]](list)
        for index, own in enumerate(self._phrases):
            self._after[own.before].append(index)
            if own.before:
                self._starting[tuple(own.target[0])].append(index)

    def __call__(self, source: list[int], target: list[int], rng: np.random.Generator) -> TokenPair:
        """A new pair is hardly longer than the old on either side, so a batch gains no padding."""
        if not self._phrases or rng.random() >= self._rate:
            return source, target
        fitting = []
        for _ in range(_TRIES):
            own = self._walk(rng, len(target) + 1)
            if own and len(own[0]) <= _LONGEST * len(source):
                if len(own[0]) >= _SHORTEST * len(source):
                    return own
                fitting.append(own)
        return max(fitting, key=lambda own: len(own[0]), default=(source, target))

    def _walk(self, rng: np.random.Generator, room: int) -> TokenPair | None:
        """Go from a sentence's start to one's end. Fail with no splice, or past `room` tokens."""
        index, is_new = _any(self._after[()], rng), False
        source, target = Words(), Words()
        while True:
            own = self._phrases[index]
            source, target = source + own.source, target + own.target
            if own.is_last or sum(map(len, target)) > room:
                break
            following = index + 1
            index = self._alike(following, rng) if rng.random() < _JUMP else following
            is_new |= index != following
        pair = self._corpus.joined(source, target)
        return pair if is_new and len(pair[1]) <= room else None

    def _alike(self, index: int, rng: np.random.Generator) -> int:
        """Draw a phrase that follows the same word as this one, or starts with the same word."""
        own = self._phrases[index]
        after, starting = self._after[own.before], self._starting[tuple(own.target[0])]
        return _any(starting if rng.random() < 0.5 or len(after) < 2 else after, rng)


def _any(indices: list[int], rng: np.random.Generator) -> int:
    return indices[rng.integers(len(indices))]


def _phrases(pair: AlignedPair) -> Iterator[_Phrase]:
    """Cut a pair wherever no link crosses the cut."""
    source, target, links = pair
    reached = ((max(links[:at]) + 1, at) for at in range(1, len(links)))
    cuts = [(first, second) for first, second in reached if first <= min(links[second:])]
    for (a, b), (c, d) in itertools.pairwise([(0, 0), *cuts, (len(source), len(target))]):
        yield _Phrase(source[a:c], target[b:d], tuple(target[b - 1]) if b else (), d == len(target))
