"""Kaldi's log-mel filterbank features (compute-fbank-feats), with its options and defaults."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from espst.audio.sound import Samples
from espst.base.errors import InputError
from espst.base.options import inert, option, unsupported
from espst.kaldi.matrices import Matrix

FLOOR = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = 128  # keeps the spectra in the cache, and bounds memory on long recordings
_WINDOWS: dict[str, Callable[[int], Matrix]] = {
    "povey": lambda size: np.hanning(size) ** 0.85,
    "hamming": np.hamming,
    "hanning": np.hanning,
    "blackman": np.blackman,
    "sine": lambda size: np.sin(np.linspace(0, np.pi, size)),
    "rectangular": np.ones,
}


@dataclass(frozen=True, kw_only=True)
class FbankOptions:
    """The keys of fbank.conf."""

    sample_frequency: float = option("rate to which audio is resampled, in Hz", 16000.0, low=1000)
    channel: int = option("channel to use, from 0; -1 mixes them", -1, low=-1)
    frame_length: float = option("in milliseconds", 25.0, low=2, high=1000)
    frame_shift: float = option("in milliseconds", 10.0, low=1, high=1000)
    snip_edges: bool = option("keep only whole frames, rather than reflect the ends", True)
    dither: float = option("deviation of added noise, in 16-bit units", 1.0, low=0)
    remove_dc_offset: bool = option("subtract each frame's mean", True)
    preemphasis_coefficient: float = option("0 turns pre-emphasis off", 0.97, low=0, high=1)
    window_type: str = option("the window", "povey", choices=tuple(_WINDOWS))
    round_to_power_of_two: bool = option("pad frames to a power of two for the FFT", True)
    num_mel_bins: int = option("number of filters", 23, low=3, high=1024)
    low_freq: float = option("lower edge of the filters, in Hz", 20.0, low=0)
    high_freq: float = option("upper edge; 0 or less is relative to half the rate", 0.0)
    use_energy: bool = option("put each frame's log energy first", False)
    raw_energy: bool = option("measure it before pre-emphasis and the window", True)
    energy_floor: float = option("its least value, before the logarithm", 0.0, low=0)
    htk_compat: bool = option("put it last", False)
    subtract_mean: bool = option("subtract each utterance's mean", False)
    min_duration: float = option("leave out utterances of fewer seconds", 0.0, low=0)
    use_power: bool = option("filter the power spectrum rather than the magnitude", True)
    use_log_fbank: bool = option("take the logarithm", True)
    allow_downsample: bool = inert(False)  # audio is always resampled
    allow_upsample: bool = inert(False)
    max_feature_vectors: int = inert(-1)
    blackman_coeff: float = unsupported(0.42)
    vtln_warp: float = unsupported(1.0)
    vtln_low: float = inert(100.0)
    vtln_high: float = inert(-500.0)
    output_format: str = unsupported("kaldi")
    debug_mel: bool = unsupported(False)

    def __post_init__(self) -> None:
        if not self.low_freq < self.top_frequency <= self.sample_frequency / 2:
            raise InputError("low-freq must be below high-freq, and that within half the rate")

    @property
    def top_frequency(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    @property
    def frame_sizes(self) -> tuple[int, int]:
        """A frame's length and shift, in samples."""
        rate = self.sample_frequency
        return int(rate * self.frame_length / 1000), int(rate * self.frame_shift / 1000)

    @property
    def fft_size(self) -> int:
        length = self.frame_sizes[0]
        return 1 << (length - 1).bit_length() if self.round_to_power_of_two else length


def fbank(samples: Samples, options: FbankOptions, rng: np.random.Generator) -> Matrix:
    """Return features (frames, bins) of samples (time,) at the options' rate; `rng` dithers."""
    if options.dither:
        samples = samples + options.dither * rng.standard_normal(len(samples), dtype=np.float32)
    frames = _frames(samples, options)
    starts = range(0, max(len(frames), 1), _BLOCK_FRAMES)
    features = np.concatenate([_filter(frames[s : s + _BLOCK_FRAMES], options) for s in starts])
    return features - features.mean(axis=0) if options.subtract_mean and len(frames) else features


def _frames(samples: Samples, options: FbankOptions) -> Matrix:
    """Return a view (frames, frame length) of the samples."""
    length, shift = options.frame_sizes
    if options.snip_edges:
        count = 1 + (len(samples) - length) // shift
    else:
        count = (len(samples) + shift // 2) // shift
    if count <= 0:
        return np.zeros((0, length), np.float32)
    if not options.snip_edges:
        first = shift // 2 - length // 2
        samples = np.pad(samples, length, mode="symmetric")[length + first :]
    return np.lib.stride_tricks.sliding_window_view(samples, length)[::shift][:count]


def _centred(frames: Matrix, options: FbankOptions) -> Matrix:
    return frames - frames.mean(axis=1, keepdims=True) if options.remove_dc_offset else frames


@functools.cache
def _window(kind: str, size: int) -> Matrix:
    return _WINDOWS[kind](size).astype(np.float32)


def windowed(frames: Matrix, options: FbankOptions) -> Matrix:
    """Remove the DC offset of frames (frames, length), then pre-emphasise, window and pad them.

    numpy transforms several frames at once only if it need not pad them itself.
    """
    frames, length = _centred(frames, options), frames.shape[1]
    shaped = np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    shaped *= -options.preemphasis_coefficient
    shaped += frames
    padded = np.zeros((len(frames), options.fft_size), frames.dtype)
    np.multiply(shaped, _window(options.window_type, length), out=padded[:, :length])
    return padded


def _filter(frames: Matrix, options: FbankOptions) -> Matrix:
    spectrum = np.fft.rfft(shaped := windowed(frames, options))
    power = spectrum.real**2 + spectrum.imag**2
    features: Matrix = (power if options.use_power else np.sqrt(power)) @ filters(options)
    if options.use_log_fbank:
        features = np.log(np.maximum(features, FLOOR))
    if options.use_energy:
        measured = _centred(frames, options) if options.raw_energy else shaped
        energy = np.square(measured).sum(axis=1, keepdims=True)
        energy = np.log(np.maximum(energy, np.float32(max(options.energy_floor, FLOOR))))
        features = np.hstack([features, energy] if options.htk_compat else [energy, features])
    return features


def triangles(points: Matrix, corners: Matrix) -> Matrix:
    """Return weights (points, corners - 2) of triangles that peak at each inner corner."""
    rising = (points[:, None] - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - points[:, None]) / (corners[2:] - corners[1:-1])
    weights: Matrix = np.maximum(0, np.minimum(rising, falling)).astype(np.float32)
    return weights


@functools.cache
def filters(options: FbankOptions) -> Matrix:
    """Return the filters (FFT bins, mel bins), which Kaldi makes triangular on the mel scale."""
    low, high = np.log1p(np.array([options.low_freq, options.top_frequency]) / 700)
    bins = np.log1p(np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency) / 700)
    return triangles(bins, np.linspace(low, high, options.num_mel_bins + 2))
