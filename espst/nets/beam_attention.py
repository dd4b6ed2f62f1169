"""Attention for one step of a beam search, on one core.

Its matrices are so small that PyTorch's BLAS takes longer to repack them than to multiply them.
NumPy's OpenBLAS has AVX-512 kernels that multiply them where they lie, and is as fast with AVX2.
"""

import numpy as np
import torch
from torch import Tensor

from espst.nets.attention import KeysValues, additive

_MOST_PRODUCTS = 1 << 18  # in one head; for more, OpenBLAS would start threads of its own


def suits(beam: int, source: KeysValues) -> bool:
    keys = source.keys
    if not keys.is_cpu or keys.dtype is not torch.float32 or torch.is_grad_enabled():
        return False
    is_small = beam > 1 and beam * keys.shape[2] * keys.shape[3] <= _MOST_PRODUCTS
    return is_small and torch.get_num_threads() == 1


def laid_out(source: KeysValues) -> KeysValues:
    """Store the keys transposed, which halves the time of their product."""
    return KeysValues(source.keys.mT.contiguous().mT, source.values)


def attend(heads: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
    """Map queries (utterances, heads, beam, head width) to mixtures of values, in that shape."""
    scores, scale = _product(heads, source.keys.mT), heads.shape[-1] ** -0.5
    torch.add(additive(mask, scores.dtype), scores, alpha=scale, out=scores)
    return _product(torch.softmax(scores, dim=-1, out=scores), source.values)


def _product(left: Tensor, right: Tensor) -> Tensor:
    with np.errstate(all="ignore"):  # a model that has diverged is reported by its scores
        return torch.from_numpy(left.numpy() @ right.numpy())
