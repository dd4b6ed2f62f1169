"""Tell whether a text is in the language of a corpus's transcripts or of its translations."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from espst.corpus.entries import Entry, Languages
from espst.text.languages import base_language

SIDES = "transcript", "translation"

_SAMPLE, _MAJORITY, _KNOWN_LETTERS = 500, 0.8, 0.8


def _ngrams(text: str) -> Iterator[str]:
    padded = f" {text.casefold()} "
    return (padded[at : at + n] for n in (1, 2, 3) for at in range(len(padded) - n + 1))


def _sample(texts: Sequence[str], size: int) -> Sequence[str]:
    return texts[:: math.ceil(len(texts) / size) or 1]


class SideFinder:
    """Goes by a language's code, or else by naive Bayes over character n-grams."""

    def __init__(self, entries: Sequence[Entry], languages: Languages) -> None:
        self._codes = {base_language(c): s for c, s in zip(languages, SIDES, strict=True) if c}
        texts = {s: [own for entry in entries if (own := getattr(entry, s))] for s in SIDES}
        self._counts = {
            side: Counter(ngram for text in _sample(own, 4 * _SAMPLE) for ngram in _ngrams(text))
            for side, own in texts.items()
            if own
        }
        self._totals = {side: own.total() for side, own in self._counts.items()}

    def named(self, mark: str) -> str:
        """Return the side whose language has this code, or an empty string."""
        return self._codes.get(base_language(mark), "") if mark else ""

    def of(self, texts: Sequence[str]) -> str:
        """Return the side that nearly all the texts resemble, or an empty string."""
        sample = _sample([own[:200] for own in texts if any(map(str.isalpha, own))], _SAMPLE)
        if not (sample and self._counts):
            return ""
        ((side, votes),) = Counter(map(self._likeliest, sample)).most_common(1)
        letters = [own in self._counts[side] for own in "".join(sample).casefold() if own.isalpha()]
        is_clear = votes >= _MAJORITY * len(sample) and sum(letters) > _KNOWN_LETTERS * len(letters)
        return side if is_clear else ""

    def _likeliest(self, text: str) -> str:
        unseen = 0.1 / max(self._totals.values())

        def log_likelihood(side: str) -> float:
            counts, total = self._counts[side], self._totals[side]
            return sum(math.log(counts[ngram] / total + unseen) for ngram in _ngrams(text))

        return max(self._counts, key=log_likelihood)
