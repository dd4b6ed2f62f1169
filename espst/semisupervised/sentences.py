"""Soft sentences: text and CTC outputs alike as token probabilities (batch, places, tokens).

A place's probabilities may sum to less than 1; the remainder means no token. Padding is zeros, real
text is one-hot, and a CTC output has one place per frame. Places are treated as independent.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.data.batch import Batch
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import Ctc
from espst.nets.masks import length_mask

_LEAST_LOG = -40.0  # lower values would give denormal numbers, which are slow on CPUs


def onsets(log_probs: Tensor) -> Tensor:
    """Return the probability (batch, time, tokens) that each token starts at each CTC frame."""
    probabilities = F.pad(log_probs[..., 1:].exp(), (1, 0))
    return probabilities * (1 - F.pad(probabilities, (0, 0, 1, -1)))


def add_eos(probabilities: Tensor, lengths: Tensor) -> Tensor:
    """Zero the padding, and put <eos>, the last token id, before and after each sentence."""
    within = length_mask(lengths, probabilities.shape[1], probabilities.device)[..., None]
    end = F.pad(probabilities.new_ones(len(probabilities), 1, 1), (probabilities.shape[2] - 1, 0))
    return torch.cat([end, probabilities * within, end], dim=1)


def ngram_sums(sentences: Tensor, factors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Sum products of factors over each sentence's unigrams, then its bigrams, and so on.

    Args:
        factors: for each position in an n-gram, its expected values (batch, places, units).

    Yields:
        The expected sums (batch, units).
    """
    neighbours, ending = _neighbours(sentences), None
    for factor in factors:
        ending = factor if ending is None else (neighbours @ ending) * factor
        yield ending.sum(dim=1)


def _neighbours(sentences: Tensor) -> Tensor:
    """Return the probability (batch, later, earlier) that no token lies between two places."""
    empty = (1 - sentences.sum(dim=2)).clamp(min=0) + torch.finfo(sentences.dtype).eps
    logs = F.pad(empty.log(), (1, -1))[..., None].expand(-1, -1, empty.shape[1])
    return logs.tril(-2).cumsum(dim=1).clamp(min=_LEAST_LOG).exp().tril(-1)


@dataclass(frozen=True)
class SoftSentences:
    """Makes soft sentences from real text, and from one of a model's CTC layers."""

    model: Seq2Seq
    ctc: Ctc

    @property
    def tokens(self) -> int:
        return self.ctc.ctc_lo.out_features

    def predicted(self, speech: Batch) -> Tensor:
        encoded = self.model.encode(speech)
        encoded = encoded.acoustic if self.ctc is self.model.parts.ctc else encoded
        return add_eos(onsets(self.ctc(encoded.states)), encoded.lengths)

    def real(self, text: Batch) -> Tensor:
        one_hot = F.one_hot(text.target.values, self.tokens).to(self.ctc.ctc_lo.weight.dtype)
        return add_eos(one_hot, text.target.lengths)
