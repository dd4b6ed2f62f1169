"""Make up sentence pairs from the aligned phrases of real ones.

A translator learns a few hundred pairs by heart, and then answers any input with one of them. Among
phrases in a random order, it can only learn what each phrase means.
"""

import itertools

import numpy as np

from espst.text.aligned_pairs import AlignedCorpus, TokenPair, Words

_LONGEST_PHRASE = 5  # words of the source


class PhraseMixer:
    """Replaces a share `rate` of the pairs that it is given."""

    def __init__(self, corpus: AlignedCorpus, rate: float) -> None:
        self._corpus, self._pairs, self._rate = corpus, corpus.pairs, rate
        self._ends = np.cumsum([len(own.source) for own in self._pairs])

    def __call__(self, source: list[int], target: list[int], rng: np.random.Generator) -> TokenPair:
        """A new source is about as long as the old, so that a batch keeps its size."""
        if not self._pairs or rng.random() >= self._rate:
            return source, target
        sources, targets, room = Words(), Words(), len(source)
        while room > 0:
            first, second = self._phrase(rng, room)
            sources, targets = sources + first, targets + second
            room -= len(self._corpus.source.joined(first)) + 1
        return self._corpus.joined(sources, targets)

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
