"""SpecAugment (Park et al., 2019), under the names that ESPnet1's configs use.

Each step takes features (frames, dims) and a generator, and leaves its input unchanged.
"""

from dataclasses import dataclass

import numpy as np

from espst.base.options import option
from espst.kaldi.matrices import Matrix


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """A random step, which is off outside training."""

    inplace: bool = option("no effect: the input is never changed", False)

    def __call__(self, features: Matrix, rng: np.random.Generator) -> Matrix:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TimeWarp(Augmentation):
    """Moves one frame earlier or later, stretching the two sides to fit."""

    max_time_warp: int = option("largest move, in frames", 80, low=0)
    mode: str = option("no effect: the warp is linear", "PIL", choices=("PIL", "sparse_image_warp"))

    def __call__(self, features: Matrix, rng: np.random.Generator) -> Matrix:
        last, reach = len(features) - 1, self.max_time_warp
        if last < 2 * (reach + 1):
            return features
        anchor = int(rng.integers(reach + 1, last - reach))
        moved = anchor + int(rng.integers(-reach, reach + 1))
        source = np.interp(np.arange(last + 1), [0, moved, last], [0, anchor, last])
        below = np.minimum(source.astype(int), last - 1)
        fraction = (source - below).astype(np.float32)[:, None]
        warped: Matrix = features[below] * (1 - fraction) + features[below + 1] * fraction
        return warped


@dataclass(frozen=True, kw_only=True)
class _Mask(Augmentation):
    n_mask: int = option("number of masks", 2, low=0, high=1000)
    replace_with_zero: bool = option("fill with zero rather than the utterance's mean", True)

    def _mask_rows(self, rows: Matrix, limit: int, rng: np.random.Generator) -> Matrix:
        """Mask runs of fewer than `limit` rows. No mask overhangs the end or covers all rows."""
        masked = rows.copy(order="K")
        if min(limit, len(rows)) > 0:
            fill = 0 if self.replace_with_zero else rows.mean()
            for width in rng.integers(min(limit, len(rows)), size=self.n_mask):
                start = rng.integers(len(rows) - width + 1)
                masked[start : start + width] = fill
        return masked


@dataclass(frozen=True, kw_only=True)
class FreqMask(_Mask):
    """Masks bands of neighbouring dimensions."""

    F: int = option("a mask is narrower than this", 30, low=0)

    def __call__(self, features: Matrix, rng: np.random.Generator) -> Matrix:
        return self._mask_rows(features.T, self.F, rng).T if len(features) else features


@dataclass(frozen=True, kw_only=True)
class TimeMask(_Mask):
    """Masks runs of frames."""

    T: int = option("a mask is shorter than this", 40, low=0)

    def __call__(self, features: Matrix, rng: np.random.Generator) -> Matrix:
        return self._mask_rows(features, self.T, rng)
