"""Estimate an n-gram language model by modified Kneser-Ney smoothing (Chen and Goodman, 1999)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from espst.text.ngram_lm import START, NgramLm, packed

_USUAL_DISCOUNTS = 0.5, 1.0, 1.5  # for counts too few to estimate them from


def estimate(
    sentences: Iterable[Sequence[int]], vocabulary: int, order: int, longest_single: int
) -> NgramLm:
    """The last id ends each sentence.

    An n-gram that occurs once is kept only up to the length `longest_single`. Longer ones would
    spell out the sentences, and a pack may go to people who should not read those.
    """
    seen = _occurrences((START + packed([*own, vocabulary - 1]) for own in sentences), order)
    seen[0].update(dict.fromkeys(packed(range(1, vocabulary)), 0))
    probabilities, backoffs = {"": 1 / (vocabulary - 1)}, dict[str, float]()
    for length, occurrences in enumerate(seen, 1):
        counts = _continuations(occurrences, seen[length]) if length < order else occurrences
        discounts, totals, spent = (0.0, *_discounts(counts)), Counter[str](), Counter[str]()
        kept = {}
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
            if length <= longest_single or occurrences[ngram] > 1:
                kept[ngram] = count - discounts[min(count, 3)]
                spent[ngram[:-1]] += kept[ngram]  # type: ignore[assignment]
        weights = {context: 1 - own / totals[context] for context, own in spent.items()}
        for ngram, own in kept.items():
            lower = weights[ngram[:-1]] * probabilities[ngram[1:]]
            probabilities[ngram] = own / totals[ngram[:-1]] + lower
        backoffs |= weights
    return NgramLm(_logarithms(probabilities), _logarithms(backoffs), vocabulary)


def _logarithms(values: dict[str, float]) -> dict[str, float]:
    return {ngram: math.log(own) for ngram, own in values.items() if ngram}


def _occurrences(texts: Iterable[str], order: int) -> list[Counter[str]]:
    levels = [Counter[str]() for _ in range(order)]
    for text in texts:
        for length, own in enumerate(levels, 1):
            own.update(text[at : at + length] for at in range(length == 1, len(text) - length + 1))
    return levels


def _continuations(occurrences: Counter[str], longer: Counter[str]) -> Counter[str]:
    """Count the different tokens that precede each n-gram, unless it starts a sentence."""
    preceded = Counter(ngram[1:] for ngram in longer)
    return Counter({k: own if k[0] == START else preceded[k] for k, own in occurrences.items()})


def _discounts(counts: Counter[str]) -> Sequence[float]:
    """Return those for n-grams that are seen once, twice, and more often."""
    times = Counter(counts.values())
    if not all(times[count] for count in range(1, 5)):
        return _USUAL_DISCOUNTS
    ratio = times[1] / (times[1] + 2 * times[2])
    found = [count - (count + 1) * ratio * times[count + 1] / times[count] for count in (1, 2, 3)]
    return found if min(found) > 0 else _USUAL_DISCOUNTS
