"""The Conformer encoder (Gulati et al., 2020), with ESPnet1's parameter names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.dropout import Dropout
from espst.nets.embedding import InputLayer
from espst.nets.encoder import Encoder
from espst.nets.masks import length_mask, window_mask
from espst.nets.relative_attention import RelativeAttention, RelativePositions
from espst.nets.transformer import FeedForward, StackShape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "hardtanh": F.hardtanh,
    "selu": F.selu,
    "swish": F.silu,
}


@dataclass(frozen=True, kw_only=True)
class ConformerShape:
    """The hyperparameters that a Conformer adds to a Transformer's.

    Attributes:
        kernel: the convolution module's width in frames; None leaves the module out.
        past_only: with `latest` relative positions, later keys get no positional term.
    """

    stack: StackShape
    activation: str
    macaron: bool
    kernel: int | None
    relative: Literal["legacy", "latest"] | None
    past_only: bool = False


class Pointwise(nn.Conv1d):
    """A linear layer on (batch, time, width), which ESPnet1 stores as a convolution."""

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight[:, :, 0], self.bias)


class Frames(NamedTuple):
    """The frames that are not padding: a mask (batch, time), and indices into the flattened mask.

    Attributes:
        visible: the self-attention mask, (batch, 1, 1 or time, time).
    """

    mask: Tensor
    indices: Tensor
    visible: Tensor

    @classmethod
    def of(cls, lengths: Tensor, x: Tensor, window: int | None) -> "Frames":
        mask = length_mask(lengths, x.shape[1], lengths.device)
        parts = mask, mask.flatten().nonzero()[:, 0], window_mask(lengths, x, window)
        return cls(*(part.to(x.device, non_blocking=True) for part in parts))


class Depthwise(nn.Conv1d):
    """Convolves each channel of (batch, time, width) over time. Padding affects no other frame."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__(width, width, kernel, groups=width)

    def forward(self, x: Tensor, valid: Frames) -> Tensor:  # type: ignore[override]
        # As a channels-last image one row high, which needs no transposed copies.
        image, padding = (x * valid.mask[..., None]).mT[:, :, None], (0, self.kernel_size[0] // 2)
        output = F.conv2d(image, self.weight[:, :, None], self.bias, 1, padding, 1, self.groups)
        return output[:, :, 0].mT


class ConvolutionModule(nn.Module):
    def __init__(self, width: int, kernel: int, activation: str) -> None:
        super().__init__()
        self.pointwise_conv1 = Pointwise(width, 2 * width, 1)
        self.depthwise_conv = Depthwise(width, kernel)
        self.norm = nn.BatchNorm1d(width)
        self.pointwise_conv2 = Pointwise(width, width, 1)
        self.activation = ACTIVATIONS[activation]

    def forward(self, x: Tensor, valid: Frames) -> Tensor:
        """Map x (batch, time, width) to the same shape. Frames not `valid` affect no others."""
        x = self.depthwise_conv(F.glu(self.pointwise_conv1(x)), valid)
        output: Tensor = self.pointwise_conv2(self.activation(self._normalise(x, valid)))
        return output

    def _normalise(self, x: Tensor, valid: Frames) -> Tensor:
        norm = self.norm
        rows = x.flatten(0, 1)
        if self.training and norm.weight.requires_grad and len(valid.indices) > 1:
            normalised: Tensor = norm(rows.index_select(0, valid.indices))
            spread = normalised.new_zeros(rows.shape).index_copy(0, valid.indices, normalised)
            return spread.view(x.shape)
        # Use the running statistics in evaluation, when frozen, or when there is only one frame.
        running = norm.running_mean, norm.running_var, norm.weight, norm.bias
        return F.batch_norm(rows, *running, eps=norm.eps).view(x.shape)


class MacaronLayer(nn.Module):
    """Base of Conformer and E-Branchformer layers: `mix` between feed-forward modules."""

    norm_final: nn.Module

    def __init__(self, shape: ConformerShape) -> None:
        super().__init__()
        stack, activation = shape.stack, ACTIVATIONS[shape.activation]
        sizes = stack.width, stack.heads, stack.attention_dropout
        self.self_attn = RelativeAttention(*sizes) if shape.relative else stack.attention()
        self.feed_forward = FeedForward(stack, activation)
        self.norm_ff = stack.norm()
        self.norm_mha = stack.norm()
        self.feed_forward_macaron = None
        if shape.macaron:
            self.feed_forward_macaron = FeedForward(stack, activation)
            self.norm_ff_macaron = stack.norm()
        self.dropout = Dropout(stack.dropout)

    def forward(
        self, x: Tensor, valid: Frames, distances: RelativePositions | None, scale: float = 1.0
    ) -> Tensor:
        """Map x (batch, time, width) to the same shape. `scale` weighs the residual branches."""
        share = scale if self.feed_forward_macaron is None else scale / 2
        if self.feed_forward_macaron is not None:
            x = x.add(self.dropout(self.feed_forward_macaron(self.norm_ff_macaron(x))), alpha=share)
        x = self.mix(x, valid, distances, scale)
        x = x.add(self.dropout(self.feed_forward(self.norm_ff(x))), alpha=share)
        output: Tensor = self.norm_final(x)
        return output

    def mix(
        self, x: Tensor, valid: Frames, distances: RelativePositions | None, scale: float
    ) -> Tensor:
        raise NotImplementedError

    def attend(self, x: Tensor, valid: Frames, distances: RelativePositions | None) -> Tensor:
        x, mask = self.norm_mha(x), valid.visible
        if isinstance(self.self_attn, RelativeAttention) and distances:
            return self.self_attn.attend(x, mask, distances)
        output: Tensor = self.self_attn(x, self.self_attn.project(x), mask)
        return output


class ConformerLayer(MacaronLayer):
    def __init__(self, shape: ConformerShape) -> None:
        super().__init__(shape)
        stack, self.conv_module = shape.stack, None
        if shape.kernel:
            self.conv_module = ConvolutionModule(stack.width, shape.kernel, shape.activation)
            self.norm_conv = stack.norm()
        self.norm_final = stack.norm() if shape.kernel else nn.Identity()

    def mix(
        self, x: Tensor, valid: Frames, distances: RelativePositions | None, scale: float
    ) -> Tensor:
        x = x.add(self.dropout(self.attend(x, valid, distances)), alpha=scale)
        if self.conv_module is None:
            return x
        return x.add(self.dropout(self.conv_module(self.norm_conv(x), valid)), alpha=scale)


class ConformerEncoder(Encoder):
    def __init__(
        self,
        embed: InputLayer,
        shape: ConformerShape,
        layer: Callable[[ConformerShape], MacaronLayer] = ConformerLayer,
    ) -> None:
        super().__init__(embed, shape.stack, lambda _: layer(shape))
        self.shape = shape

    def context(self, x: Tensor, lengths: Tensor) -> tuple[object, ...]:
        return Frames.of(lengths, x, self.window), self._distances(x, lengths)

    def _distances(self, x: Tensor, lengths: Tensor) -> RelativePositions | None:
        shape, (_, time, width) = self.shape, x.shape
        if shape.relative is None:
            return None
        if shape.relative == "legacy":
            on_device = lengths.to(x.device, non_blocking=True)
            embeddings, places = RelativePositions.legacy(time, width, on_device)
        else:
            embeddings, places = RelativePositions.latest(time, width, x.device, shape.past_only)
        return RelativePositions(F.dropout(embeddings, shape.stack.dropout, self.training), places)
