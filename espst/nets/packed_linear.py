"""Run large layers by oneDNN, on weights that are laid out for its kernels once, for inference.

PyTorch's own go through MKL, which lays the weights out again at every call, and reaches less than
half the rate on AMD's CPUs.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from espst.nets.conformer import Pointwise
from espst.nets.subsampling import Conv2dSubsampling

_USUAL_ROWS = 256
_USUAL_IMAGE = 65, 39  # a piece of 80 bands, after the first subsampling convolution
_SMALLEST = 128 * 128  # weights; with fewer, the call costs more than it saves


def packed_product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Return a function that works like a linear layer, in float32 on the CPU."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().flatten(1), _USUAL_ROWS)
    bias, product = None if bias is None else bias.detach(), torch.ops.mkldnn._linear_pointwise
    return lambda x: product.default(x, packed, bias, "none", [], "")


def _packed_convolution(layer: nn.Conv2d) -> Callable[[Tensor], Tensor]:
    geometry = layer.padding, layer.stride, layer.dilation, layer.groups
    weight = layer.weight.detach().contiguous(memory_format=torch.channels_last)
    usual = [1, layer.in_channels, *_USUAL_IMAGE]
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, usual)
    convolve = torch.ops.mkldnn._convolution_pointwise
    return lambda x: convolve.default(x, packed, layer.bias, *geometry, "none", [], "")


@functools.cache
def has_kernels() -> bool:
    """Only on x86, since they have not been tried on arm64."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and torch.backends.mkldnn.is_available()


def pack_weights(model: nn.Module) -> None:
    """The layers keep their weights, for code that reads those, but can no longer be trained."""
    for layer in model.modules() if has_kernels() else ():
        if type(layer) in (nn.Linear, Pointwise) and _is_worth_packing(layer):
            assert isinstance(layer, nn.Linear | Pointwise)
            vars(layer)["forward"] = packed_product(layer.weight, layer.bias)
        elif isinstance(layer, Conv2dSubsampling) and _is_worth_packing(second := layer.conv[2]):
            assert isinstance(second, nn.Conv2d)
            vars(second)["forward"] = _packed_convolution(second)


def _is_worth_packing(layer: nn.Module) -> bool:
    weight = getattr(layer, "weight", None)  # an int8 layer has none
    if weight is None or "forward" in vars(layer):
        return False
    return bool(weight.is_cpu and weight.dtype is torch.float32 and weight.numel() >= _SMALLEST)
