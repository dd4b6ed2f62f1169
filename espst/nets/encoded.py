"""What every encoder returns, and what models ask of one."""

from typing import NamedTuple, Protocol

from torch import Tensor

from espst.nets.masks import key_mask, take_rows


class Encoded(NamedTuple):
    """An encoder's output (batch, time, width), and its lengths (batch,) on the host."""

    states: Tensor
    lengths: Tensor

    @property
    def mask(self) -> Tensor:
        return key_mask(self.lengths, self.states)

    def rows(self, chosen: Tensor) -> "Encoded":
        return Encoded(take_rows(self.states, chosen), self.lengths[chosen])


class AnyEncoder(Protocol):
    @property
    def min_frames(self) -> int:
        """The length of the shortest input that gives an output."""

    def output_lengths(self, lengths: Tensor) -> Tensor: ...

    def __call__(self, inputs: Tensor, lengths: Tensor) -> Encoded:
        """Encode features (batch, frames, dims) or tokens (batch, length)."""
