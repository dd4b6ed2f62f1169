"""The attention decoder's losses, as sums, so that the caller chooses the normalisation."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.devices.capabilities import widest_float
from espst.nets.masks import length_mask


class TeacherForcing(NamedTuple):
    """A decoder's inputs, its expected outputs, and their mask, each (batch, length + 1)."""

    inputs: Tensor
    outputs: Tensor
    mask: Tensor

    @classmethod
    def of(
        cls, tokens: Tensor, lengths: Tensor, end: int, start: Tensor | None = None
    ) -> "TeacherForcing":
        """Put `end` after tokens (batch, length), and before them `start` (batch,) or `end`."""
        tokens = tokens.where(length_mask(lengths, tokens.shape[1], tokens.device), end)
        inputs, outputs = F.pad(tokens, (1, 0), value=end), F.pad(tokens, (0, 1), value=end)
        if start is not None:
            inputs[:, 0] = start
        return cls(inputs, outputs, length_mask(lengths + 1, inputs.shape[1], tokens.device))


def at_least_float32(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def smoothed_loss(logits: Tensor, expected: TeacherForcing, smoothing: float) -> Tensor:
    """Sum the KL divergence of logits (batch, length, vocabulary) from smoothed labels.

    The true token has probability 1 - smoothing and the others share the rest. This is the closed
    form, which never builds the target distribution.
    """
    log_probs = at_least_float32(logits).log_softmax(dim=-1)
    true = log_probs.gather(2, expected.outputs[..., None]).squeeze(2)
    losses = -true
    if smoothing:
        each, kept = smoothing / (logits.shape[-1] - 1), 1 - smoothing
        entropy = -kept * math.log(kept) - smoothing * math.log(each)
        losses = -(kept - each) * true - each * log_probs.sum(dim=-1) - entropy
    return losses.where(expected.mask, 0).sum()


def prior_loss(logits: Tensor, expected: TeacherForcing, prior: Tensor) -> Tensor:
    """Sum the cross-entropy of every position with one distribution, `prior` (vocabulary,)."""
    log_probs = at_least_float32(logits).log_softmax(dim=-1)
    return -(log_probs * prior.to(log_probs)).sum(dim=-1).where(expected.mask, 0).sum()


def count_correct(logits: Tensor, expected: TeacherForcing) -> Tensor:
    best = logits.detach().max(dim=-1).indices  # on a CPU, four times as fast as argmax
    correct = (best == expected.outputs) & expected.mask
    return correct.sum().to(widest_float(logits.device))
