"""What every encoder returns, and what models ask of one."""

from typing import NamedTuple, Protocol

from torch import Tensor

from espst.nets.masks import key_mask, take_rows


class Encoded(NamedTuple):
    """An encoder's output (batch, time, width), and its lengths (batch,) on the host.

    Attributes:
        intermediate: the outputs of the layers that intermediate CTC reads.
        lower: of two encoders, one on the other, the lower one's output.
    """

    states: Tensor
    lengths: Tensor
    intermediate: tuple[Tensor, ...] = ()
    lower: "Encoded | None" = None

    @property
    def mask(self) -> Tensor:
        return key_mask(self.lengths, self.states)

    @property
    def acoustic(self) -> "Encoded":
        """What the transcript is predicted from."""
        return self.lower or self

    def rows(self, chosen: Tensor) -> "Encoded":
        states, *intermediate = (take_rows(x, chosen) for x in (self.states, *self.intermediate))
        lower = self.lower.rows(chosen) if self.lower else None
        return Encoded(states, self.lengths[chosen], tuple(intermediate), lower)


class AnyEncoder(Protocol):
    @property
    def min_frames(self) -> int:
        """The length of the shortest input that gives an output."""

    def output_lengths(self, lengths: Tensor) -> Tensor: ...

    def __call__(self, inputs: Tensor, lengths: Tensor) -> Encoded:
        """Encode features (batch, frames, dims) or tokens (batch, length)."""
