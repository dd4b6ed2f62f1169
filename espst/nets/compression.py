"""CTC compression (Gaido et al., 2021): one position for each token of CTC's best path."""

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.nets.masks import length_mask


def compress(values: Tensor, labels: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Average values (batch, time, width) over each run of one label (batch, time) but blank.

    An utterance that is all blank keeps one position, the mean of its frames.

    Returns:
        The means (batch, most runs, width), and their numbers (batch,) on the host.
    """
    valid = length_mask(lengths, labels.shape[1], labels.device)
    spikes = valid & (labels > 0)
    starts = spikes & (labels != F.pad(labels, (1, -1)))
    members = spikes.where(spikes.any(dim=1, keepdim=True), valid)
    runs = (starts.cumsum(dim=1) - 1).clamp(min=0)
    counts = runs[:, -1].cpu() + 1
    positions = torch.arange(int(counts.max()), device=labels.device)[:, None]
    belongs = ((runs[:, None] == positions) & members[:, None]).to(values.dtype)
    return belongs / belongs.sum(dim=2, keepdim=True).clamp(min=1) @ values, counts
