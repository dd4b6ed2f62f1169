"""A differentiable Kaldi filterbank, so that the ASR or ST gradient reaches the enhancer."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from espst.audio import fbank
from espst.audio.sound import FULL_SCALE
from espst.base.errors import InputError
from espst.base.options import changed
from espst.data.batch import Padded
from espst.models.front_end.stft import Waveforms

_FIXED = {"sample_frequency", "snip_edges", "subtract_mean"}
_FIXED |= {"use_energy", "use_power", "use_log_fbank"}


def check_differentiable(options: fbank.FbankOptions, source: object) -> None:
    if unfit := [flag.key for flag in changed(options) if flag.name in _FIXED]:
        raise InputError(f"{source}: the enhancer's filterbank has no --{unfit[0]}; remove it")


class Filterbank(nn.Module):
    """Matches `audio.fbank` initially, but adds the dither's expected power instead of noise.

    Attributes:
        gains: a learnable log gain on each filter weight, which keeps the weights positive.
    """

    def __init__(self, options: fbank.FbankOptions) -> None:
        super().__init__()
        self._length, self._shift = options.frame_sizes
        # All steps up to the FFT are linear, so applying them to the identity gives their matrix.
        transform = np.fft.rfft(fbank.windowed(np.eye(self._length), options))
        filters = fbank.filters(options)
        floor = options.dither**2 * np.square(np.abs(transform)).sum(axis=0) @ filters
        # Neither parameters nor buffers: these must stay in float32, and need not be stored.
        self._constants = [
            torch.tensor(array, dtype=torch.float32)
            for array in (
                np.hstack([transform.real, transform.imag]),
                filters,
                floor / FULL_SCALE**2,
            )
        ]
        self.gains = nn.Parameter(torch.zeros(filters.shape), requires_grad=False)

    def output_lengths(self, samples: Tensor) -> Tensor:
        return (1 + (samples - self._length) // self._shift).clamp(min=0)

    def samples_for(self, frames: int) -> int:
        return self._length + (frames - 1) * self._shift

    def forward(self, sound: Waveforms) -> Padded:
        """Return (batch, frames, bins)."""
        self._constants = [constant.to(sound.samples) for constant in self._constants]
        transform, filters, floor = self._constants
        with torch.autocast(sound.samples.device.type, enabled=False):
            parts = sound.samples.unfold(1, self._length, self._shift) @ transform
            real, imaginary = parts.square().chunk(2, dim=2)
            energies = (real + imaginary) @ (filters * self.gains.exp()) + floor
        logs = energies.clamp(min=fbank.FLOOR / FULL_SCALE**2).log() + 2 * math.log(FULL_SCALE)
        return Padded(logs, self.output_lengths(sound.lengths))
