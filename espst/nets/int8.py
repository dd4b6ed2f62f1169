"""Dynamic int8 quantisation of a trained model's large layers for CPU inference, by oneDNN.

Weights have one scale per output channel. Activations have one per frame or hypothesis (per
utterance in the convolution), so results do not depend on the batch. They use 7 bits, because a CPU
without VNNI sums pairs of products in 16 bits, which could overflow.
"""

import functools

import torch
from torch import Tensor, nn

from espst.nets.conformer import Pointwise
from espst.nets.subsampling import Conv2dSubsampling
from espst.nets.transformer import FeedForward

_TINY = 1e-20
_TOP, _MIDDLE = 127, 64
ROTATED = 32  # channels


def _quantised(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return int8 weights, and their scale and zero point for each output channel."""
    scales = weight.flatten(1).abs().amax(dim=1).clamp(min=_TINY) / _TOP
    integers = (weight.flatten(1) / scales[:, None]).round().to(torch.int8).view(weight.shape)
    return integers, scales, torch.zeros(len(scales), dtype=torch.long)


def _to_bytes(x: Tensor, steps: Tensor, zero: int) -> Tensor:
    # Adding 0.5 rounds, as the cast truncates. torch vectorises the cast to int32, but not uint8.
    scaled = torch.addcmul(x.new_tensor(zero + 0.5), x, steps.reciprocal())
    return scaled.to(torch.int32).to(torch.uint8)


class Int8Linear(nn.Module):
    """An int8 linear layer. `unsigned` inputs are never negative, and get one more bit."""

    def __init__(self, weight: Tensor, bias: Tensor | None, unsigned: bool = False) -> None:
        super().__init__()
        integers, *self._scaling = _quantised(weight.detach().flatten(1))
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._bias = torch.zeros(len(integers)) if bias is None else bias.detach()
        self._zero = 0 if unsigned else _MIDDLE

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        peaks = (rows.abs() if self._zero else rows).amax(dim=1, keepdim=True)
        steps = peaks.clamp_(min=_TINY).div_(_TOP - self._zero)
        inputs = _to_bytes(rows, steps, self._zero), 1.0, self._zero
        products = torch.ops.onednn.qlinear_pointwise(
            *inputs, self._packed, *self._scaling, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, products, steps, out=products).view(*x.shape[:-1], -1)


class RotatedInt8Linear(Int8Linear):
    """Large pretrained models have a few huge channels, which leave the others no precision.

    A Hadamard rotation spreads each over a block of channels, and the weights undo it.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(_rotated(weight.detach().flatten(1)), bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_rotated(x))


def _rotated(x: Tensor) -> Tensor:
    return (x.reshape(-1, ROTATED) @ _hadamard(ROTATED)).view(x.shape)


@functools.cache
def _hadamard(size: int) -> Tensor:
    step = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    return step if size == 2 else torch.kron(step, _hadamard(size // 2))


class Int8Convolution(nn.Module):
    """The second subsampling convolution, for one utterance at a time."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        integers, *self._scaling = _quantised(layer.weight.detach())
        self._geometry = [2, 2], [0, 0], [1, 1], 1  # stride, padding, dilation and groups
        self._packed = torch.ops.onednn.qconv_prepack(
            integers, self._scaling[0], 1.0, 0, *self._geometry, None
        )
        self._bias = layer.bias

    def forward(self, image: Tensor) -> Tensor:
        step = image.amax().clamp(min=_TINY) / _TOP
        inputs = _to_bytes(image, step, 0), float(step), 0
        weights = self._packed, *self._scaling, self._bias
        output: Tensor = torch.ops.onednn.qconv2d_pointwise(
            *inputs, *weights, *self._geometry, 1.0, 0, torch.float32, "none", [], ""
        )
        return output


def has_int8_kernels() -> bool:
    """They are missing or incomplete on arm64."""
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            Int8Linear(torch.ones(8, 8), None)(torch.ones(2, 8))
            Int8Convolution(nn.Conv2d(8, 8, 3))(torch.ones(1, 8, 5, 5))
    except (AttributeError, RuntimeError):
        return False
    return True


def takes_int8(device: torch.device) -> bool:
    return device.type == "cpu" and has_int8_kernels()


def quantise(model: nn.Module) -> None:
    """Replace the linear layers and the subsampling convolution with int8 ones, for inference."""
    # Skip most pretrained models, whose code may read a layer's weight rather than call the layer.
    for parent in [module for name, module in model.named_modules() if "pretrained" not in name]:
        if isinstance(parent, Conv2dSubsampling):
            assert isinstance(parent.conv[2], nn.Conv2d)
            parent.conv[2] = Int8Convolution(parent.conv[2])
            assert isinstance(parent.out[0], nn.Linear)
            parent.out[0] = Int8Linear(parent.out[0].weight, parent.out[0].bias, unsigned=True)
        rectified = isinstance(parent, FeedForward) and parent.activation is nn.functional.relu
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear | Pointwise):
                unsigned = rectified and name == "w_2"
                setattr(parent, name, Int8Linear(child.weight, child.bias, unsigned))
