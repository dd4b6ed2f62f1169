"""Scores of several systems, with intervals and a paired test against the first (Koehn, 2004)."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest, Result

from espst.scoring import error_rates

RESAMPLES = 1000

Lines = Sequence[str]

_SEED = 12345  # sacreBLEU's


class Estimate(NamedTuple):
    """A score in percent, and half the width of its 95% interval. The baseline has no `p`."""

    value: float
    margin: float
    p: float | None = None


class Estimates(NamedTuple):
    signature: str
    systems: list[Estimate]


def by_sacrebleu(
    metrics: Mapping[str, Metric], references: Sequence[Lines], systems: Sequence[Lines]
) -> dict[str, Estimates]:
    """Return each metric's, by sacreBLEU's name for it."""
    named = [(str(number), lines) for number, lines in enumerate(systems)]
    signatures, columns = PairedTest(named, metrics, references, "bs", RESAMPLES)()
    found = {}
    for name, signature in signatures.items():
        baseline, *others = cast(list[Result], columns[name])
        estimates = [Estimate(baseline.score, float(baseline.ci or 0))]
        # sacreBLEU counts only strictly larger differences, so a tie would look significant.
        estimates += [
            Estimate(
                own.score, float(own.ci or 0), 1.0 if own.score == baseline.score else own.p_value
            )
            for own in others
        ]
        found[name] = Estimates(signature.format(), estimates)
    return found


def of_error_rates(
    references: Lines, systems: Sequence[Lines], *, cased: bool = True
) -> dict[str, Estimates]:
    """Resample the utterances' errors and lengths (Bisani and Ney, 2004), for WER and CER."""
    if not cased:
        references, *systems = ([*map(str.lower, lines)] for lines in (references, *systems))
    found = {}
    for name, units in (("WER", error_rates.WORDS), ("CER", error_rates.CHARACTERS)):
        counts = [error_rates.error_counts(own, references, units) or [(0, 0)] for own in systems]
        found[name] = Estimates("", _of_ratios(np.array(counts) * (100, 1)))
    return found


def of_means(scores: Sequence[Sequence[float]]) -> list[Estimate]:
    """Estimate each system's mean over its segments' scores."""
    return _of_ratios(np.stack([scores, np.ones_like(scores)], axis=2))


def _of_ratios(counts: NDArray[Any]) -> list[Estimate]:
    ratios, estimates = _resampled_ratios(counts), []
    for number, own in enumerate(ratios):
        margin = float(np.ptp(np.percentile(own[1:], [2.5, 97.5]))) / 2
        p = _p_value(np.abs(own - ratios[0])) if number else None
        estimates.append(Estimate(float(own[0]), margin, p))
    return estimates


def _resampled_ratios(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Map (systems, sentences, 2) to (systems, 1 + RESAMPLES). The first is the whole set's."""
    random, size = np.random.default_rng(_SEED), counts.shape[1]
    draws = (counts[:, random.integers(size, size=size)].sum(axis=1) for _ in range(RESAMPLES))
    totals = np.stack([counts.sum(axis=1), *draws], axis=1)
    return np.asarray(totals[..., 0] / totals[..., 1].clip(1))


def _p_value(differences: NDArray[np.float64]) -> float:
    """The same test as sacreBLEU's: how often would chance alone give the observed difference?"""
    observed, resampled = differences[0], differences[1:]
    larger = int((resampled - resampled.mean() > observed).sum())
    return (larger + 1) / (RESAMPLES + 1) if observed else 1.0
