"""A Wasserstein discriminator of text, with the gradient penalty of Gulrajani et al. (2017)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.models.semisupervised.sentences import run_sums

_SPREAD = 0.3  # of the first weights; a product of smaller ones would hardly learn


class TextDiscriminator(nn.Module):
    """Scores each run of up to `context` tokens, and a sentence by the mean over its tokens.

    A run's units are products of one factor for each token. So a doubtful sentence scores as those
    that could be drawn from it do, and doubt alone cannot betray it, as it would to a network of
    rectifiers.
    """

    def __init__(self, tokens: int, units: int, context: int) -> None:
        super().__init__()
        self.factors = nn.Parameter(_SPREAD * torch.randn(context, tokens, units))
        self.weights = nn.Parameter(torch.randn(context, units) / units**0.5)

    def forward(self, sentences: Tensor) -> Tensor:
        """Map chances (batch, places, tokens) to scores (batch,); real text's are high."""
        sums = run_sums(sentences, (sentences @ factors for factors in self.factors))
        return torch.cat(list(sums), dim=1) @ self.weights.flatten() / sentences.sum(dim=(1, 2))


def mixtures(first: Tensor, second: Tensor) -> Tensor:
    """Draw a point between each two sentences, as far as both sides have any."""
    rows, places = min(len(first), len(second)), max(first.shape[1], second.shape[1])
    first, second = (F.pad(x[:rows], (0, 0, 0, places - x.shape[1])) for x in (first, second))
    return first.lerp(second, torch.rand(rows, 1, 1).to(first))


def gradient_penalty(score: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    """Return the mean squared distance of the score's steepest slope at each point from 1.

    That norm suits a distance that counts changed tokens (Adler and Lunz, 2018). The Euclidean one
    rewards each n-gram by its frequency, and so teaches a model to invent the commonest.
    """
    points = points.detach().requires_grad_()
    (slopes,) = torch.autograd.grad(score(points).sum(), points, create_graph=True)
    return (slopes.abs().amax(dim=(1, 2)) - 1).square().mean()
