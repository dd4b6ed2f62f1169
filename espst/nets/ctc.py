"""Connectionist temporal classification (Graves et al., 2006). Blank is token 0."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.dropout import Dropout
from espst.nets.losses import at_least_float32
from espst.nets.masks import length_mask

_WORTH_NARROWING = 8  # times as many tokens in the vocabulary as in a target


class Ctc(nn.Module):
    def __init__(self, width: int, tokens: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.ctc_lo = nn.Linear(width, tokens)

    def forward(self, states: Tensor) -> Tensor:
        """Map states (batch, time, width) to log-probabilities (batch, time, vocabulary)."""
        return at_least_float32(self.ctc_lo(self.dropout(states))).log_softmax(dim=-1)

    def posteriors(self, states: Tensor) -> Tensor:
        """Map states (batch, time, width) to probabilities, without dropout."""
        logits: Tensor = self.ctc_lo(states)
        return logits.softmax(dim=-1)

    def loss(self, states: Tensor, lengths: Tensor, tokens: Tensor, counts: Tensor) -> Tensor:
        """Return `ctc_loss` for states (batch, time, width) and tokens (batch, length)."""
        is_large = self.ctc_lo.out_features > _WORTH_NARROWING * (tokens.shape[1] + 1)
        if not (states.is_cpu and is_large):
            return ctc_loss(self(states), lengths, tokens, counts)
        # A large vocabulary's layer costs as much as an encoder, so the padding stays out of it.
        valid = length_mask(lengths, states.shape[1], states.device)
        columns = F.pad(tokens, (1, 0))
        own = self(states[valid]).gather(1, columns.repeat_interleave(lengths, dim=0))
        padded = own.new_zeros(*valid.shape, own.shape[1]).index_put((valid,), own)
        return _loss_over_own_tokens(padded, lengths, columns, counts)


def ctc_loss(log_probs: Tensor, lengths: Tensor, tokens: Tensor, counts: Tensor) -> Tensor:
    """Sum a batch's CTC losses. A target too long for its input adds no loss or gradient."""
    by_time = log_probs.transpose(0, 1)
    return F.ctc_loss(by_time, tokens, lengths, counts, reduction="sum", zero_infinity=True)


def _loss_over_own_tokens(own: Tensor, lengths: Tensor, columns: Tensor, counts: Tensor) -> Tensor:
    """The same loss, without PyTorch's slow gradient for every token of the vocabulary.

    That gradient holds only for probabilities that sum to 1. A path takes one token from each
    frame, so each frame's normaliser can be taken out, and added to the loss.

    Args:
        own: the log-probabilities of `columns`, (batch, time, 1 + length).
        columns: the blank, and then the target, (batch, 1 + length).
    """
    tokens = columns[:, 1:]
    first_places = (tokens[:, :, None] == columns[:, None]).byte().argmax(dim=2)
    real = length_mask(counts, tokens.shape[1], tokens.device)
    repeats = ((tokens == columns[:, :-1]) & real).sum(dim=1)
    frames = length_mask(lengths * (counts + repeats <= lengths), own.shape[1], own.device)
    loss = ctc_loss(own.log_softmax(dim=2), lengths, first_places, counts)
    return loss - own.logsumexp(dim=2).where(frames, 0).sum()


def best_path(log_probs: Tensor, lengths: Tensor) -> list[list[int]]:
    """Greedy CTC decoding of (batch, time, vocabulary): argmax, merge repeats, drop blanks."""
    best = log_probs.max(dim=-1).indices  # on a CPU, faster than argmax
    rows = zip(best.cpu(), lengths.tolist(), strict=True)
    merged = (row[:length].unique_consecutive().tolist() for row, length in rows)
    return [[token for token in tokens if token] for tokens in merged]


def ctc_compress(values: Tensor, labels: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Average values (batch, time, width) over each run of one non-blank label (batch, time).

    An utterance that is all blank keeps one position, the mean of its frames.

    Returns:
        The means (batch, most runs, width), and the number of runs (batch,) on the host.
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
