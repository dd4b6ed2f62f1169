"""Run large layers by oneDNN, on weights that are laid out for its kernels once, for inference.

PyTorch's own go through MKL, which lays the weights out again at every call, and uses no AVX-512 on
AMD's CPUs. With AVX2 alone its kernels are the better ones, so it keeps the inputs of many rows,
and the narrow layers, whose weights it lays out quickly if they are stored transposed.
"""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.devices.capabilities import has_only_avx2
from espst.nets.conformer import Pointwise
from espst.nets.subsampling import Conv2dSubsampling

_USUAL_ROWS = 256
_USUAL_IMAGES = (131, 80), (65, 39)  # a piece of 80 bands, before each subsampling convolution
# With fewer weights or channels, the call costs more than it saves.
_SMALLEST, _FEWEST = 128 * 128, 48
# The rows that repay MKL's laying out, which is slower for weights that exceed the cache.
_MANY_ROWS, _WEIGHTS_A_ROW = 100, 8192
_NARROW = 256  # inputs


def packed_product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Return a function that works like a linear layer, in float32 on the CPU."""
    weight, bias = weight.detach().flatten(1), None if bias is None else bias.detach()
    if has_only_avx2() and weight.shape[1] <= _NARROW:
        return functools.partial(F.linear, weight=weight.T.contiguous().T, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    many = max(_MANY_ROWS, weight.numel() // _WEIGHTS_A_ROW) * weight.shape[1]

    def product(x: Tensor) -> Tensor:
        if has_only_avx2() and x.numel() >= many:
            return F.linear(x, weight, bias)
        output: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")
        return output

    return product


def _rectified_convolution(layer: nn.Conv2d, image: tuple[int, int]) -> Callable[[Tensor], Tensor]:
    geometry = layer.padding, layer.stride, layer.dilation, layer.groups
    weight = layer.weight.detach().contiguous(memory_format=torch.channels_last)
    usual = [1, layer.in_channels, *image]
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, usual)
    convolve = torch.ops.mkldnn._convolution_pointwise
    return lambda x: convolve.default(x, packed, layer.bias, *geometry, "relu", [], "")


@functools.cache
def has_kernels() -> bool:
    """Only on x86, since they have not been tried on arm64."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and torch.backends.mkldnn.is_available()


def pack_weights(model: nn.Module) -> None:
    """The layers keep their weights, for code that reads those, but can no longer be trained."""
    for layer in model.modules() if has_kernels() else ():
        if type(layer) in (nn.Linear, Pointwise):
            assert isinstance(layer, nn.Linear | Pointwise)
            if layer.weight.numel() >= _SMALLEST and _can_pack(layer):
                vars(layer)["forward"] = packed_product(layer.weight, layer.bias)
        elif isinstance(layer, Conv2dSubsampling):
            _pack_convolutions(layer.conv)


def _pack_convolutions(layers: nn.Sequential) -> None:
    """Each takes over the ReLU that follows it, which saves a pass over a large image."""
    for index, image in zip((0, 2), _USUAL_IMAGES, strict=True):
        own = layers[index]
        if isinstance(own, nn.Conv2d) and own.out_channels >= _FEWEST and _can_pack(own):
            vars(own)["forward"] = _rectified_convolution(own, image)
            layers[index + 1] = nn.Identity()


def _can_pack(layer: nn.Linear | nn.Conv1d | nn.Conv2d) -> bool:
    weight = layer.weight
    return "forward" not in vars(layer) and weight.is_cpu and weight.dtype is torch.float32
