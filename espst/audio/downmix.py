"""Mix channels down to mono, without losing speech that two channels carry in opposite phase."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

_Samples = NDArray[np.float32]

_CANCELLED = 0.01  # a downmix with less than this share of a channel's power has cancelled
_CLEARLY = 10  # a ratio of powers
_STRETCH = 10  # seconds, at the least, for which the phase is judged
_FRAME = 0.1  # seconds; long enough to resolve the harmonics of mains hum
_BAND = slice(round(200 * _FRAME), round(4000 * _FRAME))  # the bins of 200 to 4,000 Hz


def downmix(blocks: Iterable[_Samples], channels: int, rate: int) -> Iterator[_Samples]:
    """Map blocks (time, channels) to blocks (time,), which may have other lengths."""
    if channels != 2:
        yield from (block.mean(axis=1) if channels > 1 else block[:, 0] for block in blocks)
        return
    is_opposed = False
    for block in _at_least(blocks, _STRETCH * rate):
        left, mid, side = block[:, 0], block.mean(axis=1), (block[:, 0] - block[:, 1]) / 2
        in_mid, in_side = _changing_power(mid, rate), _changing_power(side, rate)
        if max(in_mid, in_side) > _CLEARLY * min(in_mid, in_side):  # a pause decides nothing
            is_opposed = in_side > in_mid
        if mid @ mid < _CANCELLED * (left @ left):
            yield left.copy()
        else:
            yield side if is_opposed else mid


def _at_least(blocks: Iterable[_Samples], size: int) -> Iterator[_Samples]:
    held, count = [], 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) >= size:
            yield np.concatenate(held)
            held, count = [], 0
    if held:
        yield np.concatenate(held)


def _changing_power(samples: _Samples, rate: int) -> float:
    """Return the variance over time of the speech band's spectrum. Hum and offsets have none."""
    size = round(_FRAME * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if not (len(frames) and np.isfinite(frames).all()):
        return 0.0
    return float(np.abs(np.fft.rfft(frames * np.hanning(size))[:, _BAND]).var(axis=0).sum())
