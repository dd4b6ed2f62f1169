"""Minimum Bayes risk (MBR) reranking of an n-best list (Kumar and Byrne, 2004)."""

from collections.abc import Callable, Sequence

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from espst.text import moses

# Each builds a sentence-level metric for one reference, whose n-grams are counted only once.
_UTILITIES: dict[str, Callable[[str], Metric]] = {
    "chrf": lambda text: CHRF(references=[[text]]),
    "bleu": lambda text: BLEU(references=[[text]], smooth_method="add-k", force=True),
}


def mbr_rank(
    texts: Sequence[str], scores: Sequence[float], utility: str, temperature: float
) -> list[int]:
    """Rank tokenised hypotheses by expected `utility`, with each in turn as the pseudo-reference.

    The pseudo-references are weighted by softmax(scores / temperature).
    """
    texts = [moses.unescape(text) for text in texts]
    distinct = list(dict.fromkeys(texts))  # different subword sequences may give the same text
    weights = np.exp((np.array(scores) - max(scores)) / temperature)
    probabilities = np.bincount([distinct.index(text) for text in texts], weights)
    metrics = map(_UTILITIES[utility], distinct)
    table = [[metric.corpus_score([text], None).score for text in distinct] for metric in metrics]
    expected = dict(zip(distinct, probabilities @ np.array(table), strict=True))
    return sorted(range(len(texts)), key=lambda index: -expected[texts[index]])
