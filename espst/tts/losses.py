"""TTS losses. Each is averaged within an utterance and then over the batch, ignoring padding."""

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.nets.masks import length_mask


def masked_mean(values: Tensor, lengths: Tensor) -> Tensor:
    """Average (batch, time) within each length, and then over the batch."""
    within = length_mask(lengths, values.shape[1], values.device)
    return ((values * within).sum(dim=1) / within.sum(dim=1)).mean()


def level_errors(logits: Tensor, levels: Tensor, divergence: float) -> Tensor:
    """Mix L1 with the binary divergence, whose gradient survives a saturated sigmoid."""
    logits = logits.to(levels.dtype)
    errors = (logits.sigmoid() - levels).abs()
    entropy = torch.special.entr(levels) + torch.special.entr(1 - levels)
    cross = F.binary_cross_entropy_with_logits(logits, levels, reduction="none")
    return errors.lerp(cross - entropy, divergence)


def guided_attention_penalty(steps: Tensor, tokens: Tensor, like: Tensor, sigma: float) -> Tensor:
    """Return the guided attention penalty (batch, 1, steps, tokens) (Tachibana et al., 2018).

    Args:
        steps, tokens: the lengths, (batch,).
        like: attention's weights, (batch, maps, steps, tokens).
    """
    rows, columns = (
        ((torch.arange(size) + 0.5) / lengths[:, None]).to(like.device, non_blocking=True)
        for size, lengths in zip(like.shape[2:], (steps, tokens), strict=True)
    )
    distances = rows[:, None, :, None] - columns[:, None, None]
    return 1 - (-0.5 * (distances / sigma).square()).exp()


def stop_loss(logits: Tensor, steps: Tensor, weight: float) -> Tensor:
    """Return the stop token loss of logits (batch, steps). `weight` scales the last step's."""
    last = ~length_mask(steps - 1, logits.shape[1], logits.device)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    log_probs = torch.where(last, weight * F.logsigmoid(logits), F.logsigmoid(-logits))
    return masked_mean(-log_probs, steps)
