"""Train a discriminator beside the enhancer, which learns to deceive it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.base.options import changed
from espst.data.batch import Batch
from espst.models.enhancement.discriminator import Discriminator
from espst.models.enhancement.enhancer import Enhanced, Enhancer
from espst.models.enhancement.filterbank import Filterbank
from espst.models.enhancement.spectra import BINS, Sound, log_power, mean_over_time
from espst.tasks.enhancement.options import AdversaryOptions
from espst.tasks.enhancement.pairs import noisy_and_clean
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

logger = logging.getLogger(__name__)

NAME = "discriminator"

_SPREAD = 5.0  # of log power, from clean pauses to loud noise
_BETAS = 0.5, 0.999


@dataclass(frozen=True)
class Adversary:
    """Its losses are for each utterance, (batch,). It looks through any `filterbank`."""

    options: AdversaryOptions
    enhancer: Enhancer
    discriminator: Discriminator
    filterbank: Filterbank | None

    @classmethod
    def of(
        cls, options: AdversaryOptions, enhancer: Enhancer | None, filterbank: Filterbank
    ) -> "Adversary | None":
        if not (options.gan_weight and enhancer):
            if unused := changed(options):
                logger.warning("%s has no effect without gan-weight", unused[0].key)
            return None
        on_fbank = options.gan_input == "fbank"
        width = filterbank.gains.shape[1] if on_fbank else BINS
        discriminator = Discriminator(
            width, options.gan_units, options.gan_conditioned, options.gan_loss
        )
        return cls(options, enhancer, discriminator, filterbank if on_fbank else None)

    def _view(self, sound: Sound) -> tuple[Tensor, Tensor]:
        if self.filterbank:
            values, lengths = self.filterbank(sound)
            return values, lengths
        return log_power(sound.spectrum()), sound.frames

    def _judge(self, sound: Sound, noisy: Sound, is_clean: bool) -> Tensor:
        """Levels are relative to the noisy input's, so that loudness gives nothing away."""
        (x, lengths), (condition, _) = self._view(sound), self._view(noisy)
        level = mean_over_time(condition, lengths).mean(dim=2, keepdim=True)
        x, condition = (x - level) / _SPREAD, (condition - level) / _SPREAD
        loss: Tensor = self.discriminator(x, condition, lengths, is_clean)
        return loss

    def enhancer_loss(self, enhanced: Enhanced) -> Tensor:
        return self._judge(enhanced.sound(), enhanced.noisy, is_clean=True)

    def own_loss(self, batch: Batch) -> Tensor:
        noisy, clean = noisy_and_clean(batch)
        with torch.no_grad():
            enhanced = self.enhancer(noisy).sound()
        return (self._judge(clean, noisy, True) + self._judge(enhanced, noisy, False)).mean() / 2


class AdversarialUpdater(Updater):
    """Each iteration steps the discriminator and then the model, on the same batches."""

    def __init__(
        self,
        adversary: Adversary,
        iterator: EpochIterator,
        optimizer: Optimizer,
        model: nn.Module,
        *,
        loss_func: Callable[..., Any],
        grad_clip: float,
        **settings: Any,
    ) -> None:
        self._discriminator, options = adversary.discriminator, adversary.options
        own = torch.optim.Adam(self._discriminator.parameters(), options.gan_lr, _BETAS)
        super().__init__(
            iterator,
            {"main": optimizer, NAME: own},
            {"main": model, NAME: self._discriminator},
            loss_func={"main": loss_func, NAME: adversary.own_loss},
            grad_clip={"main": grad_clip, NAME: options.gan_grad_clip},
            **settings,
        )

    def update_core(self) -> None:
        batches = self.next_batches()
        self._discriminator.requires_grad_(True)
        self.learn(NAME, batches)
        self._discriminator.requires_grad_(False)  # the model's step has no use for its gradient
        self.learn("main", batches)
