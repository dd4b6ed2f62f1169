"""Mean and variance normalisation, with statistics in Kaldi's layout.

Statistics are a matrix (2, dims + 1): the sums and the frame count, then the sums of squares.
"""

import logging
from pathlib import Path

import numpy as np

from espst.base.errors import InputError, error_message
from espst.kaldi.matrices import Matrix, read_ark, read_matrix
from espst.kaldi.tables import read_table

logger = logging.getLogger(__name__)

_VARIANCE_FLOOR = 1e-20


def statistics(features: Matrix) -> Matrix:
    """Return the statistics of features (frames, dims). Those of several utterances add up."""
    values = features.astype(np.float64)
    return np.array([[*values.sum(axis=0), len(values)], [*np.square(values).sum(axis=0), 0]])


def global_statistics(scp: Path) -> Matrix:
    total = None
    for key, location in read_table(scp).items():
        try:
            features = read_matrix(location)
        except (InputError, OSError) as error:
            raise InputError(f"{scp}: {key}: {error_message(error)}") from None
        if not len(features):
            continue
        stats = statistics(features)
        if not np.isfinite(stats).all():
            logger.warning("%s: %s has NaN or infinite features; skipped", scp, key)
        elif total is not None and total.shape != stats.shape:
            raise InputError(f"{scp}: {key} differs in width from those before; make them again")
        else:
            total = stats if total is None else total + stats
    if total is None:
        raise InputError(f"{scp}: lists no usable features")
    return total


def read_statistics(path: Path) -> Matrix:
    stats = read_ark(str(path))
    if stats.ndim != 2 or len(stats) != 2 or not (stats[0, -1] > 0 and np.isfinite(stats).all()):
        raise InputError(f"{path}: not global CMVN statistics; make them with compute-cmvn-stats")
    return stats


def normalise(features: Matrix, stats: Matrix, *, means: bool, variances: bool) -> Matrix:
    """Normalise features (frames, dims)."""
    if features.shape[1] != stats.shape[1] - 1:
        raise InputError(
            f"the features have {features.shape[1]} dimensions and the CMVN statistics "
            f"{stats.shape[1] - 1}; compute the statistics from these features"
        )
    mean, mean_square = stats[:, :-1] / max(stats[0, -1], 1)
    if means:
        features = features - mean
    if variances:
        features = features / np.sqrt(np.maximum(mean_square - mean**2, _VARIANCE_FLOOR))
    return features.astype(np.float32)
