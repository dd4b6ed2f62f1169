"""Run linear layers by oneDNN, on weights that are laid out for its kernels once, for inference.

PyTorch's own go through MKL, which lays the weights out again at every call, and reaches less than
half the rate on AMD's CPUs.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from espst.nets.conformer import Pointwise

_USUAL_ROWS = 256
_SMALLEST = 128 * 128  # weights; with fewer, the call costs more than it saves


def packed_product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Return a function that works like a linear layer, in float32 on the CPU."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().flatten(1), _USUAL_ROWS)
    bias, product = None if bias is None else bias.detach(), torch.ops.mkldnn._linear_pointwise
    return lambda x: product.default(x, packed, bias, "none", [], "")


@functools.cache
def has_kernels() -> bool:
    """Only on x86, since they have not been tried on arm64."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and torch.backends.mkldnn.is_available()


def pack_weights(model: nn.Module) -> None:
    """The layers keep their weights, for code that reads those, but can no longer be trained."""
    for layer in model.modules() if has_kernels() else ():
        if type(layer) in (nn.Linear, Pointwise) and "forward" not in vars(layer):
            assert isinstance(layer, nn.Linear | Pointwise)
            weight = layer.weight
            if weight.is_cpu and weight.dtype is torch.float32 and weight.numel() >= _SMALLEST:
                vars(layer)["forward"] = packed_product(weight, layer.bias)
