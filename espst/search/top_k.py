"""A top-k over a beam's continuations that is faster than torch.topk on a CPU."""

import torch
from torch import Tensor

from espst.devices.capabilities import widest_float

_GROUP = 32  # a whole number of vector registers, since torch takes any rest one by one


def top_k(scores: Tensor, offsets: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the k best sums of scores (..., rows, tokens) and their row's offset (..., rows).

    The sums, their rows and their tokens are each (..., k), on the device of `offsets`.
    """
    by_groups = scores.is_cpu and scores.shape[-1] >= k * _GROUP
    values, rows, tokens = (_best_groups if by_groups else _best_of_rows)(scores, offsets, k)
    sums, picks = _best(offsets.gather(-1, rows) + values, k)
    return sums, rows.gather(-1, picks), tokens.gather(-1, picks)


def _best(sums: Tensor, k: int) -> tuple[Tensor, Tensor]:
    return sums.nan_to_num(-torch.inf, neginf=-torch.inf).topk(min(k, sums.shape[-1]))


def _best_of_rows(scores: Tensor, offsets: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """A row can contribute at most k scores, so only those leave their device, in one copy."""
    best = [own.to(widest_float(scores.device)) for own in scores.topk(min(k, scores.shape[-1]))]
    values, tokens = torch.stack(best).to(offsets.device)
    rows = torch.arange(scores.shape[-2], device=offsets.device)[:, None].expand_as(tokens)
    return values.flatten(-2), rows.flatten(-2), tokens.flatten(-2).long()


def _best_groups(scores: Tensor, offsets: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Max is far faster than top-k, and the best k lie in the k groups with the highest maxima."""
    count = scores.shape[-1]
    whole = count - count % _GROUP
    maxima = scores[..., :whole].unflatten(-1, (-1, _GROUP)).amax(dim=-1)
    if whole < count:
        maxima = torch.cat([maxima, scores[..., whole:].amax(dim=-1, keepdim=True)], dim=-1)
    best, groups = _best((offsets[..., None] + maxima).flatten(-2), k)[1], maxima.shape[-1]
    rows = (best // groups).repeat_interleave(_GROUP, dim=-1)
    members = ((best % groups * _GROUP)[..., None] + torch.arange(_GROUP)).flatten(-2)
    tokens = members.clamp(max=count - 1)
    values = scores.flatten(-2).gather(-1, rows * count + tokens)
    return values.masked_fill_(members >= count, -torch.inf), rows, tokens
