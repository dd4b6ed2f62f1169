"""Masks for padded sequences."""

import torch
from torch import Tensor


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """Return (batch, size), true within each of `lengths` (batch,)."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def key_mask(lengths: Tensor, size: int) -> Tensor:
    """Return `length_mask` as (batch, 1, 1, size), to broadcast over heads and queries."""
    return length_mask(lengths, size)[:, None, None]
