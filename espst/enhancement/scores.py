"""Enhancement metrics against a clean reference: SI-SDR (Le Roux et al., 2019) and STOI."""

import warnings

import numpy as np
from numpy.typing import NDArray

from espst.base.errors import InputError

_TINY = 1e-12


def si_sdr(estimate: NDArray[np.floating], clean: NDArray[np.floating]) -> float:
    """Return the scale-invariant signal-to-distortion ratio of samples (time,), in dB."""
    estimate, clean = (side - side.mean(dtype=np.float64) for side in (estimate, clean))
    target = clean * (estimate @ clean) / (clean @ clean + _TINY)
    distortion = estimate - target
    return float(10 * np.log10((target @ target + _TINY) / (distortion @ distortion + _TINY)))


def stoi(estimate: NDArray[np.floating], clean: NDArray[np.floating], rate: int) -> float | None:
    """Return STOI, at most 1, or None if there is under 0.4 s of speech."""
    try:
        import pystoi
    except ImportError:
        raise InputError("STOI needs its library; run `pip install pystoi`") from None
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # it would return 1e-5
        try:
            return float(pystoi.stoi(clean, estimate, rate))
        except (RuntimeWarning, ValueError):
            return None
