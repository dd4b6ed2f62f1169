"""The distinct values among millions of digests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Return them in order. Asked for counts, NumPy sorts, which is far faster than its hashing."""
    return np.unique(values, return_counts=True)[0]
