"""Empirical output distribution matching, or EODM (Liu et al., 2017; Yeh et al., 2019)."""

import torch
from torch import Tensor, nn

from espst.data.batch import Padded

_FLOOR = 1e-9  # of a frequency, so that an n-gram that the model rules out costs a finite loss


def expected_counts(sentences: Padded, ngrams: Tensor) -> Tensor:
    """Count n-grams (k, n) in distributions (batch, length, tokens), which are padded with zeros.

    Returns:
        (k + 1,): how often each is expected, and last the number of all n-grams.
    """
    values, order = sentences.values, ngrams.shape[1]
    starts = max(values.shape[1] - order + 1, 0)
    by_token = values.permute(2, 0, 1)  # whole rows are far quicker to pick than columns
    chances = values.new_ones(())
    for shift, tokens in enumerate(ngrams.T):
        chances = chances * by_token[..., shift : shift + starts].flatten(1).index_select(0, tokens)
    total = int((sentences.lengths - order + 1).clamp(min=0).sum())
    return torch.cat([chances.sum(dim=1), values.new_full((1,), total)])


class NgramLoss(nn.Module):
    """The cross-entropy of a text's n-gram frequencies with those that a model expects.

    A batch holds too few n-grams to show the model's frequencies, and matching it alone would
    reward a model that spreads its bets. So the counts of earlier batches are added to its own.

    Attributes:
        earlier: those counts, each faded by `memory` for every update since.
    """

    ngrams: Tensor
    frequencies: Tensor
    earlier: Tensor

    def __init__(self, ngrams: Tensor, counts: Tensor, memory: float) -> None:
        super().__init__()
        self._memory = memory
        self.register_buffer("ngrams", ngrams, persistent=False)
        self.register_buffer("frequencies", counts / counts.sum(), persistent=False)
        self.register_buffer("earlier", torch.zeros(len(ngrams) + 1))

    def forward(self, counts: Tensor) -> Tensor:
        """Take a batch's `expected_counts`."""
        counts = counts + self.earlier
        expected = counts[:-1] / counts[-1].clamp(min=1)
        return -(self.frequencies * (expected + _FLOOR).log()).sum()

    def remember(self, counts: Tensor) -> None:
        if counts.isfinite().all():
            self.earlier.add_(counts.to(self.earlier)).mul_(self._memory)
