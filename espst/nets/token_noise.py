"""Corrupt a text as a recogniser would, so that its translator learns to bear with one."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.nets.masks import length_mask


def corrupt(tokens: Tensor, lengths: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """Delete, replace or follow by another token a share `rate` of tokens (batch, length).

    The three are equally likely, and new tokens are drawn from the batch's own. A text's first
    token, which may name a language, stays. Returns new tokens and lengths.
    """
    host = tokens.cpu()
    valid = length_mask(lengths, host.shape[1], host.device)
    pool = host[valid]
    others = pool[torch.randint(len(pool), host.shape)]
    draws = torch.rand(host.shape).index_fill_(1, torch.tensor(0), 1.0)
    deleted, replaced, followed = ((draws * 3 / rate).floor() == kind for kind in range(3))
    pairs = torch.stack([others.where(replaced, host), others], dim=2)
    kept = torch.stack([valid & ~deleted, valid & followed], dim=2)
    lengths = kept.sum(dim=(1, 2))
    rows = pairs[kept].split(lengths.tolist())
    return pad_sequence(list(rows), batch_first=True).to(tokens.device), lengths
