"""Tokenised sentence pairs, split into words that are aligned to each other."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from espst.text.dictionary import Dictionary, word_spans
from espst.text.word_alignment import align_words

Words = list[Sequence[int]]
TokenPair = tuple[list[int], list[int]]  # a source and a target
PairAugmentation = Callable[[list[int], list[int], np.random.Generator], TokenPair]

_MOST_WORDS, _MOST_LINKS = 150, 5_000_000  # in a text, and between the words of all pairs


class AlignedPair(NamedTuple):
    """`links` has, for each word of the target, the index of a word of the source."""

    source: Words
    target: Words
    links: list[int]


class AlignedCorpus(NamedTuple):
    pairs: list[AlignedPair]
    source: Dictionary
    target: Dictionary

    @classmethod
    def of(cls, pairs: Iterable[TokenPair], source: Dictionary, target: Dictionary) -> Self:
        """Of a large corpus, only the first pairs are kept."""
        split = ((_words(first, source), _words(second, target)) for first, second in pairs)
        kept, links = [], 0
        for own in (own for own in split if all(0 < len(side) <= _MOST_WORDS for side in own)):
            kept.append(own)
            if (links := links + len(own[0]) * len(own[1])) > _MOST_LINKS:
                break
        spelt = [([*map(source.text, a)], [*map(target.text, b)]) for a, b in kept]
        found = zip(kept, align_words(spelt) if kept else [], strict=True)
        aligned = [AlignedPair(*own, chances.argmax(axis=1).tolist()) for own, chances in found]
        return cls(aligned, source, target)

    def joined(self, source: Words, target: Words) -> TokenPair:
        return self.source.joined(source), self.target.joined(target)


def _words(ids: Sequence[int], dictionary: Dictionary) -> Words:
    return [ids[first : last + 1] for first, last in word_spans(dictionary.decode(ids))]
