"""Convert between linear and mel spectrograms (levels from 0 to 1), and to audio."""

import math

import torch
from torch import Tensor, nn

from espst.audio.recordings import Recording
from espst.audio.sound import FULL_SCALE
from espst.tts.options import SynthesisOptions
from espst.tts.spectrogram import SpectrogramOptions

_MOMENTUM = 0.99


def centred(levels: Tensor) -> Tensor:
    """Scale for a network's input. Near the middle, this undoes the sigmoid of its output."""
    return 4 * levels - 2


class SpectrogramTransforms(nn.Module):
    _averaging: Tensor
    _spreading: Tensor
    _taper: Tensor

    def __init__(self, spectrogram: SpectrogramOptions) -> None:
        super().__init__()
        self.spectrogram = spectrogram
        self._floor = math.log(spectrogram.eps)
        filters = torch.from_numpy(spectrogram.filters())
        buffers = {
            "_averaging": filters / filters.sum(dim=0),
            "_spreading": filters.T / filters.sum(dim=1).clamp(min=1e-20),
            "_taper": torch.from_numpy(spectrogram.taper()),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def _magnitudes(self, levels: Tensor) -> Tensor:
        return ((1 - levels) * self._floor).exp()

    def mel(self, linear: Tensor) -> Tensor:
        """Map (..., bins) to (..., mels)."""
        with torch.autocast(linear.device.type, enabled=False):  # the floor underflows float16
            means = self._magnitudes(linear) @ self._averaging
        return (1 - means.log() / self._floor).clamp(0, 1)

    def linear(self, mel: Tensor) -> Tensor:
        """Map (..., mels) to (..., bins) by interpolation, which loses the higher harmonics."""
        return mel @ self._spreading

    def griffin_lim(self, linear: Tensor, options: SynthesisOptions) -> Recording:
        """Make audio from (frames, bins) by fast Griffin-Lim (Perraudin et al., 2013)."""
        plain = self._magnitudes(linear).T * self.spectrogram.full_scale
        sharp = plain**options.griffin_lim_power
        magnitudes = sharp * (plain.norm() / sharp.norm())
        size, shift, taper = self.spectrogram.n_fft, self.spectrogram.n_shift, self._taper
        length = len(linear) * shift - 1  # the most samples that give as many frames

        def samples(estimate: Tensor) -> Tensor:
            spectrum = magnitudes * estimate.sgn()
            return torch.istft(spectrum, size, shift, window=taper, length=length)

        turns = torch.rand(plain.shape, generator=torch.Generator().manual_seed(0)).to(plain)
        estimate = earlier = torch.polar(magnitudes, 2 * math.pi * turns)
        for _ in range(options.griffin_lim_iters):
            latest = torch.stft(
                samples(estimate), size, shift, None, taper, True, "constant", return_complex=True
            )
            estimate, earlier = latest + _MOMENTUM * (latest - earlier), latest
        return Recording(FULL_SCALE * samples(estimate).float().cpu().numpy(), self.spectrogram.fs)
