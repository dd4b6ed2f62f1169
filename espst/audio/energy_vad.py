"""Voice activity detection by loudness.

It needs no model, and finds edges exactly. Music and non-stationary noise count as speech.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from espst.audio.sound import Samples
from espst.kaldi.matrices import Matrix

FRAME = 0.02  # seconds
DIGITAL_SILENCE = (
    -90.0
)  # dBFS; anything quieter is digital silence, below any microphone's noise floor

_BAND = 200, 4000  # Hz; above hum and rumble, and below hiss
_INAUDIBLE = -65.0
_FAINT = -45.0
_BELOW_PEAK = 30.0
# Durations, in frames.
_SMOOTHING, _PEAK_REACH, _FLOOR_REACH = 2, 75, 100
_CLOSURE, _CLICK, _BREATH, _SYLLABLES = 4, 4, 12, 30


def frame_size(rate: int) -> int:
    return round(rate * FRAME)


def frame_powers(blocks: Iterable[Samples], rate: int) -> Matrix:
    """Return the mean power (frames,) of each whole frame in the speech band."""
    size, rest = frame_size(rate), np.zeros(0, np.float32)
    window, frequencies = np.hanning(size), np.fft.rfftfreq(size, 1 / rate)
    band = (_BAND[0] <= frequencies) & (frequencies <= _BAND[1])
    found = [np.zeros(0)]
    for block in blocks:
        frames, rest = np.split(np.r_[rest, block], [(len(rest) + len(block)) // size * size])
        spectra = np.fft.rfft(frames.reshape(-1, size) * window)[:, band]
        found.append(np.square(np.abs(spectra)).sum(axis=1))
    return np.concatenate(found) * 2 / (size * float(np.square(window).sum()))


def decibels(power: Matrix) -> Matrix:
    return 10 * np.log10(np.maximum(power, 1e-12))


def _neighbours(values: Matrix, reach: int) -> Matrix:
    """Return a view (frames, 2 reach + 1) of each frame's neighbours."""
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)


def runs(active: NDArray[np.bool_], bridged: int = 0) -> NDArray[np.intp]:
    """Return the starts and ends (runs, 2) of true runs, merged across gaps up to `bridged`."""
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False))
    closed = 1 + 2 * np.flatnonzero(edges[2::2] - edges[1:-1:2] <= bridged)
    return np.delete(edges, np.r_[closed, closed + 1]).reshape(-1, 2)


def speech_regions(power: Matrix) -> list[tuple[int, int]]:
    """Return each speech region's start and exclusive end frame. Full-scale power is 1."""
    if not len(power):
        return []
    levels, smooth = decibels(power), decibels(_neighbours(power, _SMOOTHING).mean(axis=1))
    peak = _neighbours(smooth, _PEAK_REACH).max(axis=1)
    # Digital silence is left out of the estimate of the noise floor.
    live = _neighbours(levels, _SMOOTHING + 1).min(axis=1) > DIGITAL_SILENCE
    floor = _neighbours(np.where(live, smooth, peak), _FLOOR_REACH).min(axis=1)
    contrast = peak - floor
    threshold = np.maximum(floor + np.clip(0.3 * contrast, 2, 10), peak - _BELOW_PEAK)
    active = (np.minimum(levels, smooth) > threshold) & (levels > _INAUDIBLE)
    active &= contrast > np.where(peak < _FAINT, 12, 5)
    stretches = runs(active, _CLOSURE).tolist()
    return [(a, b) for a, b in stretches if _sounds_like_speech(smooth[a:b], peak[a:b].max())]


def _sounds_like_speech(levels: Matrix, peak: float) -> bool:
    """Reject clicks (too short), breaths (short and weak) and machine noise (too steady)."""
    if len(levels) >= _SYLLABLES:
        return bool(np.ptp(levels[_CLOSURE:-_CLOSURE]) > 3)
    return len(levels) > (_CLICK if levels.max() > peak - 15 else _BREATH)
