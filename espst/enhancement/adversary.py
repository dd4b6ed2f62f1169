"""Adversarial (GAN) training of the enhancer: the discriminator, its losses and the updater."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.base.options import changed
from espst.data.batch import Batch
from espst.enhancement.options import AdversaryOptions
from espst.enhancement.pairs import noisy_and_clean
from espst.models.front_end.enhancer import Enhancer, EnhancerOutput
from espst.models.front_end.filterbank import Filterbank
from espst.models.front_end.stft import BINS, Waveforms, log_power, mean_over_time
from espst.nets.masks import length_mask
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

logger = logging.getLogger(__name__)

NAME = "discriminator"

_SPREAD = 5.0  # of log power, from clean pauses to loud noise
_BETAS = 0.5, 0.999

_LAYERS, _KERNEL = 3, 5


class Discriminator(nn.Module):
    """A convolutional discriminator, with a least-squares (Mao et al., 2017) or logistic loss."""

    def __init__(self, features: int, units: int, conditioned: bool, loss: str) -> None:
        super().__init__()
        self._conditioned, self._least_squares = conditioned, loss == "least-squares"
        inputs = [features * (1 + conditioned), *[units] * (_LAYERS - 1)]
        self.layers = nn.ModuleList(nn.Conv1d(n, units, _KERNEL, 2, _KERNEL // 2) for n in inputs)
        self.output = nn.Linear(units, 1)

    def forward(self, x: Tensor, noisy: Tensor, lengths: Tensor, is_clean: bool) -> Tensor:
        """Return the losses (batch,) of x (batch, frames, features) for the label `is_clean`."""
        x = (torch.cat([x, noisy], dim=2) if self._conditioned else x).mT
        for layer in self.layers:
            within = length_mask(lengths, x.shape[2], x.device)[:, None]
            x, lengths = F.leaky_relu(layer(x * within), 0.2), (lengths + 1) // 2
        scores = self.output(x.mT).to(noisy.dtype)
        if self._least_squares:
            losses = (scores - float(is_clean)).square()
        else:
            losses = F.softplus(-scores if is_clean else scores)
        return mean_over_time(losses, lengths).flatten()


@dataclass(frozen=True)
class Adversary:
    """The GAN losses, computed on `filterbank` features if given, or else on log power spectra."""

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

    def _view(self, sound: Waveforms) -> tuple[Tensor, Tensor]:
        if self.filterbank:
            values, lengths = self.filterbank(sound)
            return values, lengths
        return log_power(sound.spectrum()), sound.frames

    def _loss_if(self, sound: Waveforms, noisy: Waveforms, is_clean: bool) -> Tensor:
        """Return the losses (batch,). Levels are relative to the noisy input, to hide loudness."""
        (x, lengths), (condition, _) = self._view(sound), self._view(noisy)
        level = mean_over_time(condition, lengths).mean(dim=2, keepdim=True)
        x, condition = (x - level) / _SPREAD, (condition - level) / _SPREAD
        loss: Tensor = self.discriminator(x, condition, lengths, is_clean)
        return loss

    def enhancer_loss(self, enhanced: EnhancerOutput) -> Tensor:
        return self._loss_if(enhanced.sound(), enhanced.noisy, is_clean=True)

    def discriminator_loss(self, batch: Batch) -> Tensor:
        noisy, clean = noisy_and_clean(batch)
        with torch.no_grad():
            enhanced = self.enhancer(noisy).sound()
        losses = self._loss_if(clean, noisy, True) + self._loss_if(enhanced, noisy, False)
        return losses.mean() / 2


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
            loss_func={"main": loss_func, NAME: adversary.discriminator_loss},
            grad_clip={"main": grad_clip, NAME: options.gan_grad_clip},
            **settings,
        )
        if adversary.filterbank:  # which is no part of a model that is only an enhancer
            adversary.filterbank.to(self.precision.device)

    def update_core(self) -> None:
        batches = self.next_batches()
        self._discriminator.requires_grad_(True)
        self.learn(NAME, batches)
        self._discriminator.requires_grad_(False)  # the model's step does not need its gradients
        self.learn("main", batches)


def updater_class(adversary: Adversary | None) -> Callable[..., Updater]:
    return functools.partial(AdversarialUpdater, adversary) if adversary else Updater
