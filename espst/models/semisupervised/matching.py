"""Empirical output distribution matching, or EODM (Liu et al., 2017; Yeh et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.models.semisupervised.sentences import run_sums

_FLOOR = 1e-9  # of a frequency, so that an n-gram that the model rules out costs a finite loss


def expected_counts(sentences: Tensor, ngrams: Tensor) -> Tensor:
    """Count n-grams (k, n) in chances (batch, places, tokens).

    Returns:
        (k + 1,): how often each is expected, and last the number of all n-grams.
    """
    rows = torch.cat([sentences, sentences.sum(dim=2, keepdim=True)], dim=2)
    columns = F.pad(ngrams, (0, 0, 0, 1), value=sentences.shape[2]).T  # the last is any token
    shape = (*rows.shape[:2], -1)
    with torch.autocast(sentences.device.type, enabled=False):
        *_, counts = run_sums(sentences, (rows.gather(2, own.expand(shape)) for own in columns))
    return counts.sum(dim=0)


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
