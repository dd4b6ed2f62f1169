"""A recurrent mask estimator, with the phase-sensitive loss of Erdogan et al. (2015)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from espst.models.front_end.stft import BINS, Waveforms, log_power, mean_over_time, power
from espst.models.options import EnhancerOptions
from espst.nets.birnn import BiRnn
from espst.nets.dropout import Dropout

_SPREAD = 3.0  # of log power within an utterance, roughly
_BEST_RATIO = 1e-3  # floors the loss at -30 dB, so that clean utterances stop contributing


class EnhancerOutput(NamedTuple):
    """The noisy waveforms, their STFT (batch, frames, BINS), and the estimated mask."""

    noisy: Waveforms
    spectrum: Tensor
    mask: Tensor

    @property
    def masked(self) -> Tensor:
        return self.mask * self.spectrum

    def sound(self) -> Waveforms:
        return self.noisy.with_spectrum(self.masked)

    def loss(self, clean: Tensor) -> Tensor:
        """Return each utterance's error (batch,) in dB, relative to the clean spectrum's power.

        The target is the phase-sensitive mask, truncated to [0, 1]. Measuring in dB gives loud and
        quiet utterances equal weight.
        """
        weights = power(self.spectrum)
        ideal = ((clean * self.spectrum.conj()).real / weights.clamp(min=1e-20)).clamp(0, 1)
        error = (weights * (self.mask - ideal).square()).sum(dim=(1, 2))
        scale = power(clean).sum(dim=(1, 2)) + _BEST_RATIO * weights.sum(dim=(1, 2)) + 1e-12
        return 10 * (error / scale + _BEST_RATIO).log10()


class Enhancer(nn.Module):
    def __init__(self, options: EnhancerOptions) -> None:
        super().__init__()
        units = options.enhancer_units
        self.input = nn.Linear(2 * BINS, units)
        widths = [units, *[2 * units] * options.enhancer_layers]
        self.layers = nn.ModuleList(BiRnn(nn.LSTM, inputs, units) for inputs in widths[:-1])
        self.dropout = Dropout(options.enhancer_dropout)
        self.output = nn.Linear(widths[-1], BINS)

    def forward(self, noisy: Waveforms) -> EnhancerOutput:
        spectrum, frames = noisy.spectrum(), noisy.frames
        x = self._embed(log_power(spectrum), frames)
        for layer in self.layers:
            x = self.dropout(layer(x, frames))
        return EnhancerOutput(noisy, spectrum, self.output(x).to(noisy.samples.dtype).sigmoid())

    def _embed(self, logs: Tensor, frames: Tensor) -> Tensor:
        """Embed level-normalised log spectra and their mean, which reveals stationary noise."""
        mean = mean_over_time(logs, frames)
        shape = (mean - mean.mean(dim=2, keepdim=True)).expand_as(logs)
        x = torch.cat([logs - mean, shape], dim=2) / _SPREAD
        embedded: Tensor = self.input(x.to(self.input.weight.dtype))
        return embedded
