"""A top-k over the vocabulary that is faster than torch.topk on a CPU."""

import math

import torch
from torch import Tensor

_WORTHWHILE_GROUP = 8


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the values and indices (..., k) of the best along the last dimension.

    On a CPU, max is ten times as fast as top-k, and the best k scores lie in the k groups with the
    highest maxima, so only those groups are searched.
    """
    count = scores.shape[-1]
    size = math.isqrt(count // k)
    if size < _WORTHWHILE_GROUP or not scores.is_cpu:
        return scores.topk(min(k, count), dim=-1)
    groups = count // size
    maxima = scores[..., : size * groups].unflatten(-1, (size, groups)).amax(dim=-2)
    members = maxima.topk(k, dim=-1, sorted=False).indices[..., None] + groups * torch.arange(size)
    leftover = torch.arange(size * groups, count).expand(*scores.shape[:-1], -1)
    candidates = torch.cat([members.flatten(-2), leftover], dim=-1)
    values, picks = scores.gather(-1, candidates).topk(k, dim=-1)
    return values, candidates.gather(-1, picks)
