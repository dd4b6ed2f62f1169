"""The output type and the protocol that all encoders share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.nets.masks import key_mask, length_mask, take_rows


class EncoderOutput(NamedTuple):
    """An encoder's output (batch, time, width), and its lengths (batch,) on the host.

    Attributes:
        intermediate: the outputs of the layers that intermediate CTC reads.
        lower: with two stacked encoders, the lower one's output.
        weights: (batch, time), how many frames each state stands for, if some stand for several.
    """

    states: Tensor
    lengths: Tensor
    intermediate: tuple[Tensor, ...] = ()
    lower: "EncoderOutput | None" = None
    weights: Tensor | None = None

    @classmethod
    def joined(cls, parts: Sequence["EncoderOutput"]) -> "EncoderOutput":
        """Concatenate the outputs of several batches, for decoding."""
        states = pad_sequence([row for part in parts for row in part.states], batch_first=True)
        lower = cls.joined([part.acoustic for part in parts]) if parts[0].lower else None
        joined = cls(states, torch.cat([part.lengths for part in parts]), lower=lower)
        if all(part.weights is None for part in parts):
            return joined
        each = (own.valid.to(states.dtype) if own.weights is None else own.weights for own in parts)
        return joined._replace(weights=pad_sequence([row for x in each for row in x], True))

    @property
    def mask(self) -> Tensor:
        """For attention over the states, (batch, 1, 1, time). With weights, it is additive."""
        mask = key_mask(self.lengths, self.states)
        return mask if self.weights is None else (mask * self.weights[:, None, None]).log()

    @property
    def valid(self) -> Tensor:
        """(batch, time): false in the padding."""
        return length_mask(self.lengths, self.states.shape[1], self.states.device)

    @property
    def acoustic(self) -> "EncoderOutput":
        """The output from which the transcript is predicted: the lower encoder's, if any."""
        return self.lower or self

    def rows(self, chosen: Tensor) -> "EncoderOutput":
        """Select utterances by a mask, leaving out `lower`."""
        states, *intermediate = (take_rows(x, chosen) for x in (self.states, *self.intermediate))
        weights = None if self.weights is None else take_rows(self.weights, chosen)
        return EncoderOutput(states, self.lengths[chosen], tuple(intermediate), weights=weights)


class AnyEncoder(Protocol):
    @property
    def min_frames(self) -> int:
        """The length of the shortest input that gives an output."""

    def output_lengths(self, lengths: Tensor) -> Tensor: ...

    def __call__(self, inputs: Tensor, lengths: Tensor) -> EncoderOutput:
        """Encode features (batch, frames, dims) or tokens (batch, length)."""
