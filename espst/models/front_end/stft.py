"""Sound and its short-time spectrum, in batches. Full scale is 1, and the rate 16 kHz."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.audio.preprocess import Waveform
from espst.nets.masks import length_mask

RATE = Waveform.fs
ROW = RATE // 100  # a data.json stores samples in rows of 10 ms
HOP, SIZE = 256, 512
BINS = SIZE // 2 + 1

_FLOOR = 1e-8  # of power; about that of 16-bit rounding


class Waveforms(NamedTuple):
    """Samples (batch, time), which are 0 beyond their lengths (batch,), on the host."""

    samples: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, rows: Tensor, lengths: Tensor) -> "Waveforms":
        """Take a batch's features (batch, rows, ROW). Complex numbers need at least float32."""
        dtype = torch.promote_types(rows.dtype, torch.float32)
        return cls(rows.flatten(1).to(dtype), lengths * ROW)

    @property
    def frames(self) -> Tensor:
        """Each sample lies in two, so an utterance's last ones do not depend on its padding."""
        return (self.lengths + HOP - 1) // HOP + 1

    def spectrum(self) -> Tensor:
        """Return (batch, frames, BINS), complex."""
        padded = F.pad(self.samples, (0, -self.samples.shape[1] % HOP))
        window = _window(self.samples)
        return torch.stft(
            padded, SIZE, HOP, window=window, pad_mode="constant", return_complex=True
        ).mT

    def with_spectrum(self, spectrum: Tensor) -> "Waveforms":
        """Return the sound of the same lengths that has another spectrum."""
        size = self.samples.shape[1]
        samples = torch.istft(spectrum.mT, SIZE, HOP, window=_window(self.samples))[:, :size]
        return self._replace(samples=samples * length_mask(self.lengths, size, samples.device))


def _window(like: Tensor) -> Tensor:
    return torch.hann_window(SIZE, dtype=like.dtype, device=like.device).sqrt()


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def log_power(spectrum: Tensor) -> Tensor:
    return (power(spectrum) + _FLOOR).log()


def mean_over_time(x: Tensor, lengths: Tensor) -> Tensor:
    """Map (batch, time, width) to (batch, 1, width), leaving out the padding."""
    within = length_mask(lengths, x.shape[1], x.device)[..., None]
    return (x * within).sum(dim=1, keepdim=True) / within.sum(dim=1, keepdim=True).clamp(min=1)
