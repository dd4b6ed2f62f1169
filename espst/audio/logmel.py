"""The log-mel spectrogram that ESPnet1 computes while loading `sound` inputs.

It is not Kaldi's filterbank: frames are centred, the filters follow Slaney's mel scale and have
equal areas, and they weigh the magnitude, with a logarithm to base 10.
"""

from dataclasses import dataclass

import numpy as np

from espst.audio.fbank import triangles
from espst.base.errors import InputError
from espst.base.options import option
from espst.kaldi.matrices import Matrix

_BREAK_HZ, _BREAK_MEL = 1000.0, 15.0  # the scale is linear below this point, logarithmic above
_LOG_STEP = np.log(6.4) / 27


def _to_mel(hertz: float) -> float:
    if hertz < _BREAK_HZ:
        return hertz * _BREAK_MEL / _BREAK_HZ
    return float(_BREAK_MEL + np.log(hertz / _BREAK_HZ) / _LOG_STEP)


def _to_hertz(mel: Matrix) -> Matrix:
    above = _BREAK_HZ * np.exp(_LOG_STEP * (mel - _BREAK_MEL))
    return np.where(mel < _BREAK_MEL, mel * _BREAK_HZ / _BREAK_MEL, above)


@dataclass(frozen=True, kw_only=True)
class LogMel:
    """Turns samples (time,) into features (frames, n_mels)."""

    fs: int = option("rate to which audio is resampled, in Hz", low=1000)
    n_mels: int = option("number of filters", low=1)
    n_fft: int = option("FFT size", low=2)
    n_shift: int = option("frame shift, in samples", low=1)
    win_length: int | None = option("window length; by default the FFT size", None, low=2)
    window: str = option("the window", "hann", choices=("hann", "hamming"))
    fmin: float = option("lower edge of the filters, in Hz", 0.0, low=0)
    fmax: float | None = option("upper edge; by default half the rate", None, low=1)
    eps: float = option("floor under the logarithm", 1e-10, low=0)

    def __post_init__(self) -> None:
        if (self.win_length or 0) > self.n_fft:
            raise InputError("win_length must not exceed n_fft")

    def __call__(self, samples: Matrix) -> Matrix:
        if not len(samples):
            return np.zeros((0, self.n_mels), np.float32)
        features: Matrix = np.log10(np.maximum(self.eps, self.magnitudes(samples) @ self.filters()))
        return features

    def magnitudes(self, samples: Matrix) -> Matrix:
        """Return (frames, bins)."""
        padded = np.pad(samples, self.n_fft // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, self.n_fft)[:: self.n_shift]
        magnitudes: Matrix = np.abs(np.fft.rfft(frames * self.taper()))
        return magnitudes

    def taper(self) -> Matrix:
        """Return the window, padded to (n_fft,)."""
        length = self.win_length or self.n_fft
        periodic = (np.hanning if self.window == "hann" else np.hamming)(length + 1)[:-1]
        before = (self.n_fft - length) // 2
        return np.pad(periodic, (before, self.n_fft - length - before)).astype(np.float32)

    def filters(self) -> Matrix:
        """Return (bins, n_mels)."""
        low, high = _to_mel(self.fmin), _to_mel(self.fmax or self.fs / 2)
        corners = _to_hertz(np.linspace(low, high, self.n_mels + 2))
        weights = triangles(np.fft.rfftfreq(self.n_fft, 1 / self.fs), corners)
        return (weights * 2 / (corners[2:] - corners[:-2])).astype(np.float32)
