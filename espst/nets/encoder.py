"""A stack of encoder layers of any kind, with stochastic depth and taps for intermediate CTC."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn

from espst.nets.ctc import Ctc
from espst.nets.embedding import InputLayer
from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask, window_mask
from espst.nets.transformer import EncoderLayer, StackShape


class OwnLayer(nn.Module):
    """A user's block, which maps x (batch, time, width) and a mask (batch, time) to x's shape.

    The mask is false in the padding, where x is 0, so that a convolution needs no masking.
    """

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, mask: Tensor, scale: float = 1.0) -> Tensor:
        output: Tensor = self.block(x.masked_fill(~mask[..., None], 0), mask)
        return output if scale == 1 else x + scale * (output - x)


class Encoder(nn.Module):
    window: int | None = None  # frames of self-attention context on each side

    def __init__(
        self,
        embed: InputLayer,
        shape: StackShape,
        layer: Callable[[StackShape], nn.Module] = EncoderLayer,
    ) -> None:
        super().__init__()
        self.embed = embed
        self.encoders = nn.ModuleList(layer(shape) for _ in range(shape.layers))
        self.after_norm = shape.norm()
        self.min_frames = embed.min_frames
        self.sizes = shape.sizes
        self._stochastic_depth = shape.stochastic_depth
        self._intermediate_layers: Collection[int] = ()
        self._posteriors: Callable[[Tensor], Tensor] | None = None

    def add_intermediate_ctc(self, layers: Collection[int], conditioner: Ctc | None) -> None:
        """Also return the outputs of `layers`, counted from 1 (Lee and Watanabe, 2021).

        With a `conditioner`, its posteriors condition the next layer (Nozaki and Komatsu, 2021).
        """
        self._intermediate_layers = layers
        if conditioner is not None:
            self._posteriors = conditioner.posteriors  # a method, to register the layer only once
            self.conditioning_layer = nn.Linear(*conditioner.ctc_lo.weight.shape)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.embed.output_lengths(lengths)

    def forward(self, inputs: Tensor, lengths: Tensor) -> EncoderOutput:
        """Encode features (batch, frames, dims) or tokens (batch, length)."""
        x = self.embed(inputs, lengths) if self.embed.takes_lengths else self.embed(inputs)
        return self.run_layers(x, self.output_lengths(lengths))

    def run_layers(self, x: Tensor, lengths: Tensor) -> EncoderOutput:
        """Encode x (batch, time, width), which has passed the input layer or needs none."""
        context, intermediate = self.context(x, lengths), []
        for number, layer in enumerate(self.encoders, 1):
            # Stochastic depth (Huang et al., 2016) skips the later layers more often.
            skip = self.training * self._stochastic_depth * number / len(self.encoders)
            if not skip or torch.rand(()) >= skip:
                is_own = isinstance(layer, OwnLayer)
                masks = (length_mask(lengths, x.shape[1], x.device),) if is_own else context
                x = layer(x, *masks, 1 / (1 - skip))
            if number in self._intermediate_layers:
                intermediate.append(self.after_norm(x))
                if self._posteriors:
                    x = x + self.conditioning_layer(self._posteriors(intermediate[-1]))
        return EncoderOutput(self.after_norm(x), lengths, tuple(intermediate))

    def context(self, x: Tensor, lengths: Tensor) -> tuple[object, ...]:
        """Return the extra arguments, such as masks, that every layer takes after x."""
        return (window_mask(lengths, x, self.window),)
