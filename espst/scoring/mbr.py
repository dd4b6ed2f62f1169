"""Minimum Bayes risk selection (Kumar and Byrne, 2004): prefer what is most like the rest."""

from collections.abc import Callable, Sequence

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from espst.text import moses

# Each scores a sentence against one reference, whose n-grams it counts once.
_UTILITIES: dict[str, Callable[[str], Metric]] = {
    "chrf": lambda text: CHRF(references=[[text]]),
    "bleu": lambda text: BLEU(references=[[text]], smooth_method="add-k", force=True),
}


def mbr_rank(
    texts: Sequence[str], scores: Sequence[float], utility: str, temperature: float
) -> list[int]:
    """Order tokenised candidates by their expected `utility`, if each in turn were the reference.

    A candidate's chance of being so is softmax(scores / temperature).
    """
    texts = [moses.unescape(text) for text in texts]
    distinct = list(dict.fromkeys(texts))  # different pieces may spell one text
    weights = np.exp((np.array(scores) - max(scores)) / temperature)
    chances = np.bincount([distinct.index(text) for text in texts], weights)
    metrics = map(_UTILITIES[utility], distinct)
    table = [[metric.corpus_score([text], None).score for text in distinct] for metric in metrics]
    expected = dict(zip(distinct, chances @ np.array(table), strict=True))
    return sorted(range(len(texts)), key=lambda index: -expected[texts[index]])
