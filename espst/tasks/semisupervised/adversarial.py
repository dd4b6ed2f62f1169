"""A discriminator learns to tell real sentences from the model's, and the model to deceive it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from espst.data.batch import Batch
from espst.models.semisupervised.discriminator import (
    TextDiscriminator,
    gradient_penalty,
    mixtures,
)
from espst.models.semisupervised.sentences import Sentences
from espst.models.seq2seq import Counts, Statistics
from espst.tasks.semisupervised.options import UnpairedOptions
from espst.tasks.semisupervised.streams import SPEECH, TEXT
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

NAME = "discriminator"
CURVES = f"{NAME}/distance", f"{NAME}/penalty"

_BETAS = 0.5, 0.9


class _Untranscribed(NamedTuple):
    speech: Batch


class _Sides(NamedTuple):
    heard: Tensor
    text: Batch

    def part(self, rows: slice) -> "_Sides":
        """The sides differ in their rows, and it is the frames that take the memory."""
        return _Sides(self.heard[rows], self.text)


class _Losses:
    """Called, it gives the model's: its own loss on pairs, and the adversarial one on the rest.

    Attributes:
        heard: the sentences behind those losses, which spare the discriminator encoding others.
    """

    def __init__(self, sentences: Sentences, options: UnpairedOptions) -> None:
        self._sentences, self._weight = sentences, options.unpaired_weight
        own = options.adversarial
        self._penalty_weight = own.gan_penalty
        self.discriminator = TextDiscriminator(sentences.tokens, own.gan_units, own.gan_context)
        self.heard: list[Tensor] = []

    def loss_counts(self, batch: Batch | _Untranscribed) -> Counts:
        if isinstance(batch, _Untranscribed):
            return {SPEECH: len(batch.speech.ids)}
        return self._sentences.model.loss_counts(batch)

    def __call__(self, batch: Batch | _Untranscribed, totals: Counts) -> tuple[Tensor, Statistics]:
        if isinstance(batch, Batch):
            supervised: tuple[Tensor, Statistics] = self._sentences.model(batch, totals)
            return supervised
        heard = self._sentences.heard(batch.speech)
        self.heard.append(heard.detach())
        deceit = -self.discriminator(heard).sum() / totals[SPEECH]
        return self._weight * deceit, {"loss_gan": deceit}

    def of_discriminator(self, sides: _Sides) -> tuple[Tensor, Statistics]:
        heard, written = sides.heard, self._sentences.written(sides.text)
        distance = self.discriminator(written).mean() - self.discriminator(heard).mean()
        penalty = gradient_penalty(self.discriminator, mixtures(written, heard))
        return self._penalty_weight * penalty - distance, {"distance": distance, "penalty": penalty}


class AdversarialUpdater(Updater):
    """After the warm-up, each iteration steps the model once, and the discriminator some times."""

    def __init__(
        self,
        iterators: Mapping[str, EpochIterator],
        optimizer: Optimizer,
        sentences: Sentences,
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
            loss_func={"main": losses, NAME: losses.of_discriminator},
            **settings,
        )

    def update_core(self) -> None:
        if self.iteration < self._options.supervised_iters:
            super().update_core()
            return
        self._losses.heard.clear()
        self._discriminator.requires_grad_(False)  # the model's step has no use for its gradient
        self.learn("main", [*self.next_batches(), *map(_Untranscribed, self.next_batches(SPEECH))])
        self._discriminator.requires_grad_(True)
        for _ in range(self._options.adversarial.gan_steps):
            self.learn(NAME, map(_Sides, self._losses.heard, self.next_batches(TEXT)))
