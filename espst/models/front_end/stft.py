"""Batched waveforms and their STFT. Full scale is 1, and the sampling rate 16 kHz."""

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
    """Zero-padded samples (batch, time), and their lengths (batch,), which stay on the host."""

    samples: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, rows: Tensor, lengths: Tensor) -> "Waveforms":
        """Build from a batch's rows (batch, rows, ROW), in at least float32 for the STFT."""
        dtype = torch.promote_types(rows.dtype, torch.float32)
        return cls(rows.flatten(1).to(dtype), lengths * ROW)

    @property
    def frames(self) -> Tensor:
        """STFT frames (batch,). Two cover every sample, so padding cannot affect the last."""
        return (self.lengths + HOP - 1) // HOP + 1

    def spectrum(self) -> Tensor:
        """Return (batch, frames, BINS), complex."""
        padded = F.pad(self.samples, (0, -self.samples.shape[1] % HOP))
        window = _window(self.samples)
        return torch.stft(
            padded, SIZE, HOP, window=window, pad_mode="constant", return_complex=True
        ).mT

    def with_spectrum(self, spectrum: Tensor) -> "Waveforms":
        """Return the inverse STFT of `spectrum`, cut to these waveforms' lengths."""
        # torch.istft would wait for the device, to check that the windows overlap enough. Two of
        # these cover each sample, and their squares add up to 1.
        size, frames = self.samples.shape[1], torch.fft.irfft(spectrum) * _window(self.samples)
        samples = (frames[:, :-1, HOP:] + frames[:, 1:, :HOP]).flatten(1)[:, :size]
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
