"""Multi-head attention (Vaswani et al., 2017, section 3.2)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class KeysValues(NamedTuple):
    """Projected keys and values, each (batch, heads, time, head width)."""

    keys: Tensor
    values: Tensor

    def select(self, rows: Tensor) -> "KeysValues":
        return KeysValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))

    def extended(self, later: "KeysValues") -> "KeysValues":
        return KeysValues(*(torch.cat(pair, dim=2) for pair in zip(self, later, strict=True)))


class MultiHeadAttention(nn.Module):
    """Multi-head attention. Keys and values are projected separately, so they can be cached."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.linear_q = nn.Linear(width, width)
        self.linear_k = nn.Linear(width, width)
        self.linear_v = nn.Linear(width, width)
        self.linear_out = nn.Linear(width, width)
        self.heads = heads
        self.dropout = dropout

    def project(self, source: Tensor) -> KeysValues:
        """Project the sequence to attend to, (batch, time, width)."""
        return KeysValues(self.split(self.linear_k(source)), self.split(self.linear_v(source)))

    def forward(
        self, queries: Tensor, source: KeysValues, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """Map queries (batch, length, width) to the same shape.

        `mask` broadcasts to (batch, heads, length, time), and is true where attention is allowed.
        """
        return self.mix(self.split(self.linear_q(queries)), source, mask, causal)

    def mix(
        self, heads: Tensor, source: KeysValues, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        """Attend with projected queries. A floating-point `mask` is added to the scores."""
        dropout = self.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(heads, *source, mask, dropout, causal)
        output: Tensor = self.linear_out(mixed.transpose(1, 2).flatten(2))
        return output

    def forward_cached(self, x: Tensor, kv_cache: KeysValues | None) -> tuple[Tensor, KeysValues]:
        """Causal self-attention. With cached keys and values `kv_cache`, x is the next position."""
        own = self.project(x) if kv_cache is None else kv_cache.extended(self.project(x))
        return self(x, own, causal=kv_cache is None), own

    def weights(self, queries: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
        """Return the weights (batch, heads, length, time), which `forward` never materialises."""
        heads = self.split(self.linear_q(queries))
        scores: Tensor = heads @ source.keys.mT / heads.shape[-1] ** 0.5
        return scores.masked_fill(~mask, -torch.inf).softmax(dim=-1)

    def split(self, x: Tensor) -> Tensor:
        """(batch, time, width) to (batch, heads, time, head width)."""
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)
