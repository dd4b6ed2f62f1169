"""Masks and selections for padded sequences.

Lengths stay on the host, whatever the device, so that code which branches on them never has to
synchronise with the GPU.
"""

import torch
from torch import Tensor


def length_mask(lengths: Tensor, size: int, device: torch.device) -> Tensor:
    """Return (batch, size), true within each of `lengths` (batch,)."""
    return (torch.arange(size) < lengths[:, None]).to(device, non_blocking=True)


def key_mask(lengths: Tensor, x: Tensor) -> Tensor:
    """Mask x (batch, time, width) as (batch, 1, 1, time), to broadcast over heads and queries."""
    return length_mask(lengths, x.shape[1], x.device)[:, None, None]


def window_mask(lengths: Tensor, x: Tensor, window: int | None) -> Tensor:
    """As `key_mask`, but each frame sees only those within `window`: (batch, 1, time, time)."""
    if window is None:
        return key_mask(lengths, x)
    steps = torch.arange(x.shape[1], device=x.device)
    distances = (steps[:, None] - steps).abs()
    return key_mask(lengths, x) & (distances <= window) | (distances == 0)  # padding sees itself


def take_rows(x: Tensor, chosen: Tensor) -> Tensor:
    """Return the rows of x at which `chosen`, a mask on the host, is true."""
    if chosen.all():
        return x
    return x.index_select(0, chosen.nonzero()[:, 0].to(x.device, non_blocking=True))
