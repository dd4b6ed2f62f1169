"""Correlation alignment (Sun and Saenko, 2016)."""

import torch
from torch import Tensor

from espst.nets.encoded import Encoded
from espst.nets.masks import length_mask


def coral_loss(first: Encoded, second: Encoded) -> Tensor:
    """Return the squared distance between two batches' covariances of states, over 4 width²."""
    with torch.autocast(first.states.device.type, enabled=False):
        return (_covariance(first) - _covariance(second)).square().mean() / 4


def _covariance(encoded: Encoded) -> Tensor:
    states, count = encoded.states, int(encoded.lengths.sum())
    within = length_mask(encoded.lengths, states.shape[1], states.device).view(-1, 1)
    rows = states.flatten(0, 1).to(torch.promote_types(states.dtype, torch.float32)) * within
    centred = (rows - rows.sum(dim=0) / count) * within
    return centred.T @ centred / max(count - 1, 1)
