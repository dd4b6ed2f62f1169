"""A Wasserstein discriminator of text, with the gradient penalty of Gulrajani et al. (2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from espst.data.batch import Padded
from espst.nets.masks import length_mask

_SPREAD = 0.3  # of the first weights; a product of smaller ones would hardly learn


class TextDiscriminator(nn.Module):
    """Scores each run of up to `context` tokens, and a sentence by the mean over its positions.

    A run's units are products of one factor for each token. So a sentence of distributions gets the
    mean score of the sentences that could be drawn from it, and doubt alone cannot betray it, as
    it would to a network of rectifiers.
    """

    def __init__(self, tokens: int, units: int, context: int) -> None:
        super().__init__()
        self.factors = nn.Parameter(_SPREAD * torch.randn(context, tokens, units))
        self.weights = nn.Parameter(torch.randn(context, units) / units**0.5)

    def forward(self, sentences: Padded) -> Tensor:
        """Map distributions (batch, length, tokens) to scores (batch,); real text's are high."""
        x, lengths = sentences
        within = length_mask(lengths, x.shape[1], x.device)
        x = x * within[..., None]
        runs, total = torch.ones_like(x[..., :1]), x.new_zeros(())
        for shift, (factors, weights) in enumerate(zip(self.factors, self.weights, strict=True)):
            later = x[:, shift:]
            runs = runs[:, : later.shape[1]] * (later @ factors)
            total = total + runs.sum(dim=1) @ weights
        return total / within.sum(dim=1)


def mixtures(first: Padded, second: Padded) -> Padded:
    """Draw a point between each two sentences, as far as both sides have rows and positions."""
    rows, size = (min(first.values.shape[axis], second.values.shape[axis]) for axis in (0, 1))
    shares = torch.rand(rows, 1, 1).to(first.values)
    mixed = torch.lerp(first.values[:rows, :size], second.values[:rows, :size], shares)
    return Padded(mixed, torch.minimum(first.lengths[:rows], second.lengths[:rows]))


def gradient_penalty(score: Callable[[Padded], Tensor], points: Padded) -> Tensor:
    """Return the mean squared distance of the score's slope at each point from 1."""
    values = points.values.detach().requires_grad_()
    scores = score(Padded(values, points.lengths))
    (slopes,) = torch.autograd.grad(scores.sum(), values, create_graph=True)
    penalty: Tensor = (torch.linalg.vector_norm(slopes, dim=(1, 2)) - 1).square().mean()
    return penalty
