"""Make up sentence pairs from the aligned phrases of real ones.

A translator learns a few hundred pairs by heart, and then answers any input with one of them. Among
phrases in a random order, it can only learn what each phrase means.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from espst.text.dictionary import Dictionary, word_spans
from espst.text.word_alignment import align_words

Words = list[Sequence[int]]

_LONGEST_PHRASE = 5  # words of the source
_MOST_WORDS, _MOST_LINKS = 150, 5_000_000  # in a text, and between the words of all pairs


class _Aligned(NamedTuple):
    """`links` has, for each word of the target, the index of a word of the source."""

    source: Words
    target: Words
    links: list[int]


class PhraseMixer:
    """Replaces a share `rate` of the pairs that it is given. A pair is a source and a target."""

    def __init__(
        self,
        pairs: Iterable[tuple[Sequence[int], Sequence[int]]],
        source: Dictionary,
        target: Dictionary,
        rate: float,
    ) -> None:
        self._source, self._target, self._rate = source, target, rate
        split = ((_words(first, source), _words(second, target)) for first, second in pairs)
        kept, links = [], 0
        for own in (own for own in split if all(0 < len(side) <= _MOST_WORDS for side in own)):
            kept.append(own)
            if (links := links + len(own[0]) * len(own[1])) > _MOST_LINKS:
                break
        spelt = [([*map(source.text, a)], [*map(target.text, b)]) for a, b in kept]
        found = zip(kept, align_words(spelt) if kept else [], strict=True)
        self._pairs = [_Aligned(*own, chances.argmax(axis=1).tolist()) for own, chances in found]
        self._ends = np.cumsum([len(own.source) for own in self._pairs])

    def __call__(
        self, source: list[int], target: list[int], rng: np.random.Generator
    ) -> tuple[list[int], list[int]]:
        """A new source is about as long as the old, so that a batch keeps its size."""
        if not self._pairs or rng.random() >= self._rate:
            return source, target
        sources, targets, room = Words(), Words(), len(source)
        while room > 0:
            first, second = self._phrase(rng, room)
            sources, targets = sources + first, targets + second
            room -= len(self._source.joined(first)) + 1
        return self._source.joined(sources), self._target.joined(targets)

    def _phrase(self, rng: np.random.Generator, room: int) -> tuple[Words, Words]:
        """Draw a run of source words, and the target words that they give, in their own order."""
        pair = self._pairs[np.searchsorted(self._ends, rng.integers(self._ends[-1]), "right")]
        length = int(rng.integers(1, _LONGEST_PHRASE + 1))
        start = int(rng.integers(1 - length, len(pair.source)))  # so that edges are drawn as often
        start, words = max(start, 0), pair.source[max(start, 0) : start + length]
        fitting = sum(end <= room for end in itertools.accumulate(map(len, words)))
        words = words[: max(fitting, 1)]
        linked = (0 <= link - start < len(words) for link in pair.links)
        return words, list(itertools.compress(pair.target, linked))


def _words(ids: Sequence[int], dictionary: Dictionary) -> Words:
    return [ids[first : last + 1] for first, last in word_spans(dictionary.decode(ids))]
