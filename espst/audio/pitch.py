"""Kaldi's pitch tracker (Ghahremani et al., 2014): compute-kaldi-pitch-feats.

A Viterbi search over each frame's normalised cross-correlation (NCCF) finds the sequence of lags
with the highest correlation and the smallest jumps. Unvoiced frames get a pitch too.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espst.audio.pitch_viterbi import best_paths
from espst.audio.sound import Samples
from espst.base.errors import InputError
from espst.base.options import option, unsupported
from espst.kaldi.matrices import Matrix

_BLOCK_FRAMES = 512


@dataclass(frozen=True, kw_only=True)
class PitchOptions:
    """The keys of pitch.conf."""

    sample_frequency: float = option("rate to which audio is first resampled", 16000.0, low=1000)
    frame_length: float = option("in milliseconds", 25.0, low=2, high=1000)
    frame_shift: float = option("in milliseconds", 10.0, low=1, high=1000)
    snip_edges: bool = option("keep only whole frames", True)
    preemphasis_coefficient: float = option("0 turns pre-emphasis off", 0.0, low=0, high=1)
    min_f0: float = option("lowest pitch, in Hz", 50.0, low=10)
    max_f0: float = option("highest pitch, in Hz", 400.0, low=10)
    soft_min_f0: float = option("how strongly low pitches are disfavoured", 10.0, low=0)
    penalty_factor: float = option("cost of a change in pitch", 0.1, low=1e-6)
    delta_pitch: float = option("relative step between the pitches tried", 0.005, low=0.001)
    nccf_ballast: float = option("lowers the correlation of quiet frames", 7000.0, low=0)
    resample_frequency: float = option("the rate at which correlations are taken", 4000.0, low=1000)
    lowpass_cutoff: float = option("in Hz, below half that rate", 1000.0, low=10)
    lowpass_filter_width: int = option("zero crossings of that filter", 1, low=1)
    upsample_filter_width: int = option("those of the filter that interpolates lags", 5, low=1)
    frames_per_chunk: int = unsupported(0)
    max_frames_latency: int = unsupported(0)
    nccf_ballast_online: bool = unsupported(False)
    recompute_frame: int = unsupported(500)
    simulate_first_pass_online: bool = unsupported(False)

    def __post_init__(self) -> None:
        highest = 2 * self.resample_frequency / self.upsample_filter_width
        if not self.min_f0 < self.max_f0 <= highest:
            raise InputError("min-f0 must be below max-f0, and that well below resample-frequency")
        if 2 * self.lowpass_cutoff > min(self.resample_frequency, self.sample_frequency):
            raise InputError("lowpass-cutoff must be within half of both rates")


class _Lags(NamedTuple):
    """The integer lags at which the NCCF is measured, and the interpolated lags in seconds."""

    first: int
    last: int
    seconds: Matrix
    interpolation: Matrix


def _windowed_sinc(times: Matrix, cutoff: float, zeros: int) -> Matrix:
    window = (1 + np.cos(2 * np.pi * cutoff / zeros * times)) / 2
    return np.where(
        abs(times) < zeros / (2 * cutoff), 2 * cutoff * np.sinc(2 * cutoff * times) * window, 0
    )


@functools.cache
def _lags(options: PitchOptions) -> _Lags:
    rate, zeros = options.resample_frequency, options.upsample_filter_width
    first = math.ceil(rate / options.max_f0 - zeros / 2)
    last = math.floor(rate / options.min_f0 + zeros / 2)
    count = int(math.log(options.max_f0 / options.min_f0) / math.log1p(options.delta_pitch)) + 1
    seconds = (1 + options.delta_pitch) ** np.arange(count) / options.max_f0
    offsets = np.arange(first, last + 1)[:, None] / rate - seconds
    weights = _windowed_sinc(offsets, rate / 2, zeros) / rate
    return _Lags(first, last, seconds.astype(np.float32), weights.astype(np.float32))


def _downsample(samples: Samples, options: PitchOptions) -> Matrix:
    """Downsample with Kaldi's own low-pass filter; another resampler changes the features."""
    rate, new_rate = int(options.sample_frequency), int(options.resample_frequency)
    reach = math.ceil(rate * options.lowpass_filter_width / (2 * options.lowpass_cutoff)) + 1
    windows = sliding_window_view(np.pad(samples, reach), 2 * reach + 1)
    output = np.zeros(-(-len(samples) * new_rate // rate), np.float32)
    period, phases = rate // math.gcd(rate, new_rate), new_rate // math.gcd(rate, new_rate)
    for phase in range(phases):
        centre = phase * rate // new_rate
        times = (centre + np.arange(-reach, reach + 1)) / rate - phase / new_rate
        taps = _windowed_sinc(times, options.lowpass_cutoff, options.lowpass_filter_width) / rate
        output[phase::phases] = windows[centre::period] @ taps.astype(np.float32)
    return output


def _frames(signal: Matrix, size: int, options: PitchOptions) -> Matrix:
    """Return a view (frames, size + longest lag), with zeros beyond the signal."""
    shift = int(options.resample_frequency * options.frame_shift / 1000)
    span = size + _lags(options).last
    if options.snip_edges:
        count, start = (len(signal) - size) // shift + 1, 0
    else:
        count, start = int(len(signal) / shift + 0.5), shift // 2 - span // 2
    count = count if len(signal) >= size else 0
    return sliding_window_view(np.pad(signal, span), span)[span + start :: shift][:count]


def _correlations(frames: Matrix, size: int, ballast: float, options: PitchOptions) -> Matrix:
    """Return the NCCF (2, frames, measured lags): with the ballast, and without it."""
    first = _lags(options).first
    if emphasis := options.preemphasis_coefficient:
        frames = frames - emphasis * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    frames = frames - frames[:, :size].mean(axis=1, keepdims=True)
    shifted = sliding_window_view(frames, size, axis=1)[:, first:]
    products = np.einsum("fs,fls->fl", frames[:, :size], shifted)
    sums = np.pad(np.square(frames, dtype=np.float64).cumsum(axis=1), ((0, 0), (1, 0)))
    energies = sums[:, size:] - sums[:, :-size]
    norms = np.sqrt(energies[:, :1] * energies[:, first:] + np.array([ballast, 0])[:, None, None])
    nccf: Matrix = (products / np.where(norms > 0, norms, np.inf)).astype(np.float32)
    return nccf


def _costs(samples: Samples, options: PitchOptions) -> tuple[Matrix, Matrix]:
    """Return each lag's cost (frames, lags), and the plain NCCF (frames, measured lags)."""
    size = int(options.resample_frequency * options.frame_length / 1000)
    signal = _downsample(samples, options) if len(samples) else samples
    frames, lags = _frames(signal, size, options), _lags(options)
    variance = float(signal.var(dtype=np.float64)) if len(frames) else 0.0
    ballast = (variance * size) ** 2 * options.nccf_ballast
    blocks = (frames[at : at + _BLOCK_FRAMES] for at in range(0, len(frames) or 1, _BLOCK_FRAMES))
    damped, plain = np.concatenate(
        [_correlations(b, size, ballast, options) for b in blocks], axis=1
    )
    favoured = np.float32(options.soft_min_f0) * lags.seconds - 1
    return damped @ (lags.interpolation * favoured), plain


def track_pitch(sounds: Sequence[Samples], options: PitchOptions) -> list[Matrix]:
    """Return (frames, 2) for each: the NCCF at the chosen lag, and the pitch in Hz."""
    lags, found = _lags(options), [_costs(own, options) for own in sounds]
    # A sound with NaN gets NaN from its NCCF.
    costs = [own if np.isfinite(own.sum()) else np.zeros_like(own) for own, _ in found]
    penalty = options.penalty_factor * math.log1p(options.delta_pitch) ** 2
    return [
        np.stack([(nccf * lags.interpolation.T[path]).sum(axis=1), 1 / lags.seconds[path]], axis=1)
        for (_, nccf), path in zip(found, best_paths(costs, penalty) if costs else [], strict=True)
    ]
