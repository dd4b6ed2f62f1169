"""Adversarial training on unpaired text: a discriminator tells real text from the CTC output.

It is a Wasserstein discriminator, with the gradient penalty of Gulrajani et al. (2017).
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.data.batch import Batch
from espst.models.seq2seq import Counts, Statistics
from espst.semisupervised.options import UnpairedOptions
from espst.semisupervised.sentences import SoftSentences, ngram_sums
from espst.semisupervised.streams import SPEECH, TEXT
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

NAME = "discriminator"
CURVES = f"{NAME}/distance", f"{NAME}/penalty"

_BETAS = 0.5, 0.9

_SPREAD = 0.3  # standard deviation at initialisation; products of smaller weights barely learn


class TextDiscriminator(nn.Module):
    """Scores each n-gram of up to `context` tokens, and a sentence by the mean over its tokens.

    An n-gram's features are products of one factor per token, so a soft sentence gets about the
    expected score of the sentences sampled from it. Unlike a ReLU network, it cannot spot the
    model's output merely because that is not one-hot.
    """

    def __init__(self, tokens: int, units: int, context: int) -> None:
        super().__init__()
        self.factors = nn.Parameter(_SPREAD * torch.randn(context, tokens, units))
        self.weights = nn.Parameter(torch.randn(context, units) / units**0.5)

    def forward(self, sentences: Tensor) -> Tensor:
        """Map probabilities (batch, places, tokens) to scores (batch,), high for real text."""
        sums = ngram_sums(sentences, (sentences @ factors for factors in self.factors))
        return torch.cat(list(sums), dim=1) @ self.weights.flatten() / sentences.sum(dim=(1, 2))


def interpolates(first: Tensor, second: Tensor) -> Tensor:
    """Interpolate randomly between pairs of sentences, one from each batch, for the penalty."""
    rows, places = min(len(first), len(second)), max(first.shape[1], second.shape[1])
    first, second = (F.pad(x[:rows], (0, 0, 0, places - x.shape[1])) for x in (first, second))
    return first.lerp(second, torch.rand(rows, 1, 1).to(first, non_blocking=True))


def gradient_penalty(score: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    """Return the mean squared distance from 1 of the max norm of the score's gradient at `points`.

    The max norm is dual to a distance that counts changed tokens (Adler and Lunz, 2018). The
    Euclidean norm rewards n-grams by frequency, and teaches a model to hallucinate the commonest.
    """
    points = points.detach().requires_grad_()
    (slopes,) = torch.autograd.grad(score(points).sum(), points, create_graph=True)
    return (slopes.abs().amax(dim=(1, 2)) - 1).square().mean()


class _Untranscribed(NamedTuple):
    speech: Batch


class _DiscriminatorBatch(NamedTuple):
    predicted: Tensor
    text: Batch

    def part(self, rows: slice) -> "_DiscriminatorBatch":
        """Split only the predictions: the sides differ in size, and frames take the memory."""
        return _DiscriminatorBatch(self.predicted[rows], self.text)


class _Losses:
    """The model's loss (supervised on pairs, adversarial on speech), and the discriminator's.

    Attributes:
        predicted: the model's latest soft sentences, reused to train the discriminator.
    """

    def __init__(self, sentences: SoftSentences, options: UnpairedOptions) -> None:
        self._sentences, self._weight = sentences, options.unpaired_weight
        own = options.adversarial
        self._penalty_weight = own.gan_penalty
        self.discriminator = TextDiscriminator(sentences.tokens, own.gan_units, own.gan_context)
        self.predicted: list[Tensor] = []

    def loss_counts(self, batch: Batch | _Untranscribed) -> Counts:
        if isinstance(batch, _Untranscribed):
            return {SPEECH: len(batch.speech.ids)}
        return self._sentences.model.loss_counts(batch)

    def __call__(self, batch: Batch | _Untranscribed, totals: Counts) -> tuple[Tensor, Statistics]:
        if isinstance(batch, Batch):
            supervised: tuple[Tensor, Statistics] = self._sentences.model(batch, totals)
            return supervised
        predicted = self._sentences.predicted(batch.speech)
        self.predicted.append(predicted.detach())
        gan_loss = -self.discriminator(predicted).sum() / totals[SPEECH]
        return self._weight * gan_loss, {"loss_gan": gan_loss}

    def discriminator_loss(self, batch: _DiscriminatorBatch) -> tuple[Tensor, Statistics]:
        predicted, real = batch.predicted, self._sentences.real(batch.text)
        distance = self.discriminator(real).mean() - self.discriminator(predicted).mean()
        penalty = gradient_penalty(self.discriminator, interpolates(real, predicted))
        return self._penalty_weight * penalty - distance, {"distance": distance, "penalty": penalty}


class AdversarialUpdater(Updater):
    """After the supervised warm-up, each model step is followed by discriminator steps."""

    def __init__(
        self,
        iterators: Mapping[str, EpochIterator],
        optimizer: Optimizer,
        sentences: SoftSentences,
        options: UnpairedOptions,
        **settings: Any,
    ) -> None:
        self._losses = losses = _Losses(sentences, options)
        self._options, self._discriminator = options, losses.discriminator
        own = torch.optim.Adam(self._discriminator.parameters(), options.adversarial.gan_lr, _BETAS)
        super().__init__(
            dict(iterators),
            {"main": optimizer, NAME: own},
            {"main": sentences.model, NAME: self._discriminator},
            loss_func={"main": losses, NAME: losses.discriminator_loss},
            **settings,
        )

    def update_core(self) -> None:
        if self.iteration < self._options.supervised_iters:
            super().update_core()
            return
        self._losses.predicted.clear()
        self._discriminator.requires_grad_(False)  # the model's step does not need its gradients
        self.learn("main", [*self.next_batches(), *map(_Untranscribed, self.next_batches(SPEECH))])
        self._discriminator.requires_grad_(True)
        for _ in range(self._options.adversarial.gan_steps):
            text = self.next_batches(TEXT)
            self.learn(NAME, map(_DiscriminatorBatch, self._losses.predicted, text))
