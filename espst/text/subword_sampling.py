"""Subword sampling: split pieces into smaller ones, like BPE-dropout (Provilkov et al., 2020).

It needs the dictionary alone, and takes its randomness from the caller, so that a resumed run sees
the same text. SentencePiece's own sampler has one hidden generator for the whole process.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from espst.text.dictionary import Dictionary

_SYMBOL = re.compile(r"<.+>|&.+;")


class SubwordSampler:
    """Splits each piece with probability `rate`, at a random place, and then its parts likewise."""

    def __init__(self, dictionary: Dictionary, rate: float) -> None:
        self._dictionary = dictionary
        self._rate = rate
        self._splits: dict[int, list[list[int]]] = {}  # unlike functools.cache, it can be pickled

    def __call__(self, ids: Iterable[int], rng: np.random.Generator) -> list[int]:
        return list(self._sample(ids, rng))

    def _sample(self, ids: Iterable[int], rng: np.random.Generator) -> Iterator[int]:
        for index in ids:
            if rng.random() < self._rate and (splits := self.splits(index)):
                yield from self._sample(splits[rng.integers(len(splits))], rng)
            else:
                yield index

    def splits(self, index: int) -> list[list[int]]:
        if index not in self._splits:
            self._splits[index] = self._find_splits(index)
        return self._splits[index]

    def _find_splits(self, index: int) -> list[list[int]]:
        piece = self._dictionary.tokens[index]
        cuts = () if _SYMBOL.fullmatch(piece) else range(1, len(piece))
        sides = ((self._spell(piece[:cut]), self._spell(piece[cut:])) for cut in cuts)
        return [left + right for left, right in sides if left and right]

    def _spell(self, text: str) -> list[int]:
        """Segment by greedy longest match. Return an empty list if a character has no piece."""
        ids, spelt = self._dictionary.ids, []
        while text:
            size = next((n for n in range(len(text), 0, -1) if text[:n] in ids), 0)
            if not size:
                return []
            spelt.append(ids[text[:size]])
            text = text[size:]
        return spelt
