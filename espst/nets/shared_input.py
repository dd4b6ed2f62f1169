"""Apply several linear layers to one input, which int8 ones then quantise only once."""

from collections.abc import Iterator, Sequence

from torch import Tensor, nn


class QuantisingLayer(nn.Module):
    """A layer in two steps, of which the first is the same for all layers that share an input."""

    def quantise(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map x (..., inputs) to bytes in that shape, and the size of their steps (..., 1)."""
        raise NotImplementedError

    def multiply(self, integers: Tensor, steps: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.multiply(*self.quantise(x))


def apply_each(layers: Sequence[nn.Module], x: Tensor) -> Iterator[Tensor]:
    quantised = None
    for layer in layers:
        if isinstance(layer, QuantisingLayer):
            yield layer.multiply(*(quantised := quantised or layer.quantise(x)))
        else:
            yield layer(x)
