"""Real sentences and a model's, in one form: chances (batch, places, tokens).

Each place holds each token with its chance, and otherwise nothing. So padding is zeros, a real
sentence is one-hot, and a model's has a place for every frame. Places count as independent.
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

_LEAST_LOG = -40.0  # lower would make denormal numbers, on which CPUs are slow


def onsets(log_probs: Tensor) -> Tensor:
    """Return the chance that each token begins at each of CTC's frames (batch, time, tokens)."""
    chances = F.pad(log_probs[..., 1:].exp(), (1, 0))
    return chances * (1 - F.pad(chances, (0, 0, 1, -1)))


def between_ends(chances: Tensor, lengths: Tensor) -> Tensor:
    """Empty the padding, and put the end symbol, which is the last token, before and after."""
    within = length_mask(lengths, chances.shape[1], chances.device)[..., None]
    end = F.pad(chances.new_ones(len(chances), 1, 1), (chances.shape[2] - 1, 0))
    return torch.cat([end, chances * within, end], dim=1)


def run_sums(sentences: Tensor, factors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Sum products over each sentence's runs of one token, then of two, and so on.

    Args:
        factors: for each token of a run in turn, its expected values (batch, places, units).

    Yields:
        The expected sums (batch, units).
    """
    neighbours, ending = _neighbours(sentences), None
    for factor in factors:
        ending = factor if ending is None else (neighbours @ ending) * factor
        yield ending.sum(dim=1)


def _neighbours(sentences: Tensor) -> Tensor:
    """Return the chance (batch, later, earlier) that nothing lies between two places."""
    empty = (1 - sentences.sum(dim=2)).clamp(min=0) + torch.finfo(sentences.dtype).eps
    logs = F.pad(empty.log(), (1, -1))[..., None].expand(-1, -1, empty.shape[1])
    return logs.tril(-2).cumsum(dim=1).clamp(min=_LEAST_LOG).exp().tril(-1)


@dataclass(frozen=True)
class SoftSentences:
    """Makes both kinds, for one of a model's CTC layers."""

    model: Seq2Seq
    ctc: Ctc

    @property
    def tokens(self) -> int:
        return self.ctc.ctc_lo.out_features

    def predicted(self, speech: Batch) -> Tensor:
        encoded = self.model.encode(speech)
        encoded = encoded.acoustic if self.ctc is self.model.parts.ctc else encoded
        return between_ends(onsets(self.ctc(encoded.states)), encoded.lengths)

    def real(self, text: Batch) -> Tensor:
        one_hot = F.one_hot(text.target.values, self.tokens).to(self.ctc.ctc_lo.weight.dtype)
        return between_ends(one_hot, text.target.lengths)
