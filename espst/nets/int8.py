"""Dynamic int8 quantisation of a trained model's large layers for CPU inference, by oneDNN.

Weights have one scale per output channel. Activations have one per frame or hypothesis (per
piece in the convolution), so results do not depend on the batch. They use 7 bits, because a CPU
without VNNI sums pairs of products in 16 bits, which could overflow.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from espst.devices.capabilities import has_fast_bfloat16, has_only_avx2
from espst.nets.attention import MultiHeadAttention
from espst.nets.conformer import Pointwise
from espst.nets.packed_linear import packed_product
from espst.nets.shared_input import QuantisingLayer
from espst.nets.subsampling import Conv2dSubsampling
from espst.nets.transformer import FeedForward

_TINY = 1e-20
_TOP, _MIDDLE = 127, 64
_ROTATED = 32  # channels
_AS_FLOATS: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""  # with no activation


def _quantised(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return int8 weights, and their scale and zero point for each output channel."""
    scales = weight.flatten(1).abs().amax(dim=1).clamp(min=_TINY) / _TOP
    integers = (weight.flatten(1) / scales[:, None]).round().to(torch.int8).view(weight.shape)
    return integers, scales, torch.zeros(len(scales), dtype=torch.long)


@functools.cache
def _offsets(width: int, zero: int) -> Tensor:
    # Adding 0.5 rounds, as the cast truncates. It is a whole row, since torch vectorises an
    # operation with one broadcast operand but not two.
    return torch.full((width,), zero + 0.5)


def _to_bytes(x: Tensor, steps: Tensor, zero: int) -> Tensor:
    """Map x (..., width) to whole steps from 0 to 127. With a step of 0, any bytes will do."""
    shifted = torch.addcdiv(_offsets(x.shape[-1], zero), x, steps)
    return shifted.to(torch.int8).view(torch.uint8)  # the cast to uint8 is not vectorised


def _by_matmul(integers: Tensor, *scaling_and_bias: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function from bytes (..., inputs) to floats (..., outputs)."""
    weights = torch.ops.onednn.qlinear_prepack(integers, None), *scaling_and_bias
    return lambda x: torch.ops.onednn.qlinear_pointwise.default(x, 1.0, 0, *weights, *_AS_FLOATS)


def _by_convolution(integers: Tensor, *scaling_and_bias: Tensor) -> Callable[[Tensor], Tensor]:
    """The same. With AVX2 alone, oneDNN's matmul lays its weights out again at every call."""
    convolve = _convolution(integers[..., None, None], 1, *scaling_and_bias)

    def product(x: Tensor) -> Tensor:
        image = convolve(x.reshape(1, 1, -1, x.shape[-1]), 1.0)
        return image.permute(0, 2, 3, 1).view(*x.shape[:-1], -1)

    return product


def _convolution(
    integers: Tensor, stride: int, scales: Tensor, zeros: Tensor, bias: Tensor | None
) -> Callable[[Tensor, float], Tensor]:
    """Return a function of bytes (batch, height, width, channels) and the size of their step."""
    geometry = [stride] * 2, [0, 0], [1, 1], 1  # with the padding, dilation and groups
    packed = torch.ops.onednn.qconv_prepack(integers, scales, 1.0, 0, *geometry, None)
    convolve, rest = torch.ops.onednn.qconv2d_pointwise.default, (scales, zeros, bias, *geometry)
    return lambda x, step: convolve(x.permute(0, 3, 1, 2), step, 0, packed, *rest, *_AS_FLOATS)


class Int8Linear(QuantisingLayer):
    """An int8 linear layer. `unsigned` inputs are never negative, and get one more bit.

    It uses few operations, since each may wait for another thread to free the GIL.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, unsigned: bool = False) -> None:
        super().__init__()
        integers, scales, zeros = _quantised(weight.detach().flatten(1))
        self._bias = torch.zeros(len(integers)) if bias is None else bias.detach()
        self._zero = 0 if unsigned else _MIDDLE
        # A bias undoes the inputs' zero point. Told of that, oneDNN sums the weights at every call.
        shift = -self._zero * integers.sum(dim=1, dtype=torch.int32) * scales
        kernel = _by_convolution if has_only_avx2() else _by_matmul
        self._product = kernel(integers, scales, zeros, shift)

    def quantise(self, x: Tensor) -> tuple[Tensor, Tensor]:
        peaks = (x.abs() if self._zero else x).amax(dim=-1, keepdim=True)
        steps = peaks.div_(_TOP - self._zero)
        return _to_bytes(x, steps, self._zero), steps

    def multiply(self, integers: Tensor, steps: Tensor) -> Tensor:
        products = self._product(integers)
        return torch.addcmul(self._bias, products, steps, out=products)


class RotatedInt8Linear(Int8Linear):
    """Large pretrained models have a few huge channels, which leave the others no precision.

    A Hadamard rotation spreads each over a block of channels, and the weights undo it.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(_rotated(weight.detach().flatten(1)), bias)

    def quantise(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return super().quantise(_rotated(x))


def _rotated(x: Tensor) -> Tensor:
    rotated: Tensor = _rotation()(x.reshape(-1, _ROTATED))
    return rotated.view(x.shape)


@functools.cache
def _rotation() -> Callable[[Tensor], Tensor]:
    hadamard = step = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    while len(hadamard) < _ROTATED:
        hadamard = torch.kron(step, hadamard)
    return packed_product(hadamard, None)


class Int8Convolution(nn.Module):
    """The second subsampling convolution, for one piece of an utterance at a time."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        integers, scales, zeros = _quantised(layer.weight.detach())
        self._convolve = _convolution(integers, 2, scales, zeros, layer.bias)

    def forward(self, image: Tensor) -> Tensor:
        step = image.amax().clamp(min=_TINY) / _TOP
        return self._convolve(_to_bytes(image.permute(0, 2, 3, 1), step, 0), float(step))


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
    for attention in model.modules():
        if isinstance(attention, MultiHeadAttention):
            attention.in_bfloat16 = has_fast_bfloat16(torch.device("cpu"))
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


def quantise_pretrained(model: nn.Module) -> None:
    """Make the large layers int8, in a pretrained model whose code only ever calls them."""
    for parent in [own for name, own in model.named_modules() if "lora_" not in name]:
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear) or name.startswith("pointwise"):
                assert isinstance(child, nn.Linear | nn.Conv1d)
                if not child.weight.shape[1] % _ROTATED:
                    setattr(parent, name, RotatedInt8Linear(child.weight, child.bias))
