"""Time derivatives of features."""

import numpy as np

from espst.kaldi.matrices import Matrix


def _slope(padded: Matrix, window: int) -> Matrix:
    """Regression slope (frames - 2 window, dims) at each frame that has a full window."""
    offsets = np.arange(-window, window + 1, dtype=np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(offsets), axis=0)
    slope: Matrix = windows @ (offsets / np.square(offsets).sum())
    return slope


def add_deltas(features: Matrix, window: int = 2, order: int = 2, *, kaldi: bool = True) -> Matrix:
    """Extend features (frames, dims) to (frames, dims * (order + 1)).

    The two conventions differ only near the ends: Kaldi repeats the end frames of the features
    once for all orders, and ESPnet1's `delta` step repeats those of each order in turn.
    """
    if not len(features):
        return np.tile(features, order + 1)
    margin = window * order if kaldi else 0
    current = np.pad(features, ((margin, margin), (0, 0)), mode="edge")
    columns = [features]
    for _ in range(order):
        current = _slope(np.pad(current, ((window, window), (0, 0)), mode="edge"), window)
        columns.append(current[margin : margin + len(features)])
    return np.concatenate(columns, axis=1)
