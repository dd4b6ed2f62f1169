"""Attention for one step of a beam search, on one core.

Its matrices are so small that PyTorch's BLAS takes longer to repack them than to multiply them.
NumPy's OpenBLAS has AVX-512 kernels that multiply them where they lie, and is as fast with AVX2.
"""

import numpy as np
import torch
from torch import Tensor

from espst.nets.attention import KeysValues

_MOST_PRODUCTS = 1 << 18  # in one head; for more, OpenBLAS would start threads of its own
_FEWEST_KEYS = 1 << 16  # numbers in all; for fewer, the fused kernel's one call is faster


def suits(beam: int, source: KeysValues) -> bool:
    keys = source.keys
    if not keys.is_cpu or keys.dtype is not torch.float32 or torch.is_grad_enabled():
        return False
    is_small = beam * keys.shape[2] * keys.shape[3] <= _MOST_PRODUCTS
    return is_small and keys.numel() >= _FEWEST_KEYS and torch.get_num_threads() == 1


def laid_out(source: KeysValues) -> KeysValues:
    """Store the keys transposed, which halves the time of their product with several queries."""
    return KeysValues(source.keys.mT.contiguous().mT, source.values)


def attend(heads: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
    """Map queries (utterances, heads, beam, head width) to mixtures of values. `mask` is added."""
    mixed = torch.empty_like(heads)  # in the queries' layout, from which heads join with no copy
    with np.errstate(all="ignore"):  # a model that has diverged is reported by its scores
        scores = torch.from_numpy(heads.numpy() @ source.keys.mT.numpy())
        torch.add(mask, scores, alpha=heads.shape[-1] ** -0.5, out=scores)
        torch.softmax(scores, dim=-1, out=scores)
        np.matmul(scores.numpy(), source.values.numpy(), out=mixed.numpy())
    return mixed
