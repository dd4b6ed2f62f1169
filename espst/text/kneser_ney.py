"""Estimate an n-gram language model by modified Kneser-Ney smoothing (Chen and Goodman, 1999)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from espst.text.ngram_lm import START, NgramLm, packed

_USUAL_DISCOUNTS = 0.5, 1.0, 1.5  # for counts too few to estimate them from
_MOST_NGRAMS, _ALWAYS_KEPT = 1_000_000, 3


def estimate(sentences: Iterable[Sequence[int]], vocabulary: int, order: int) -> NgramLm:
    """The last id ends each sentence. A large text keeps only the long n-grams that recur."""
    levels = _counts((START + packed([*own, vocabulary - 1]) for own in sentences), order)
    is_large = sum(map(len, levels)) > _MOST_NGRAMS
    levels[0].update(dict.fromkeys(packed(range(1, vocabulary)), 0))
    probabilities, backoffs = {"": 1 / (vocabulary - 1)}, dict[str, float]()
    for length, counts in enumerate(levels, 1):
        discounts, totals, spent = (0.0, *_discounts(counts)), Counter[str](), Counter[str]()
        least, kept = 2 * (is_large and length > _ALWAYS_KEPT), {}
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
            # ARPA readers need each n-gram's two parts.
            if count >= least and ngram[1:] in probabilities and _has(ngram[:-1], probabilities):
                kept[ngram] = count - discounts[min(count, 3)]
                spent[ngram[:-1]] += kept[ngram]  # type: ignore[assignment]
        weights = {context: 1 - own / totals[context] for context, own in spent.items()}
        for ngram, own in kept.items():
            context = ngram[:-1]
            probabilities[ngram] = (
                own / totals[context] + weights[context] * probabilities[ngram[1:]]
            )
        backoffs |= weights
    return NgramLm(_logarithms(probabilities), _logarithms(backoffs), vocabulary)


def _logarithms(values: dict[str, float]) -> dict[str, float]:
    return {ngram: math.log(own) for ngram, own in values.items() if ngram}


def _has(context: str, probabilities: dict[str, float]) -> bool:
    return context == START or context in probabilities


def _counts(texts: Iterable[str], order: int) -> list[Counter[str]]:
    """Below the top order, an n-gram counts the different tokens that precede it."""
    levels = [Counter[str]() for _ in range(order)]
    for text in texts:
        levels[-1].update(text[at : at + order] for at in range(order == 1, len(text) - order + 1))
        for length in range(2, min(order, len(text) + 1)):
            levels[length - 1][text[:length]] += 1
    for shorter, longer in zip(levels[-2::-1], levels[::-1], strict=False):
        shorter.update(ngram[1:] for ngram in longer)
    return levels


def _discounts(counts: Counter[str]) -> Sequence[float]:
    """Return those for n-grams that are seen once, twice, and more often."""
    times = Counter(counts.values())
    if not all(times[count] for count in range(1, 5)):
        return _USUAL_DISCOUNTS
    ratio = times[1] / (times[1] + 2 * times[2])
    found = [count - (count + 1) * ratio * times[count + 1] / times[count] for count in (1, 2, 3)]
    return found if min(found) > 0 else _USUAL_DISCOUNTS
