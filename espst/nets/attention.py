"""Multi-head attention (Vaswani et al., 2017, section 3.2)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.losses import at_least_float32
from espst.nets.shared_input import apply_each

_FLOOR = -1e30
_SHORT_ROW = 256  # float32 is faster, since bfloat16 takes the end of a row one number at a time


class KeysValues(NamedTuple):
    """Projected keys and values, each (batch, heads, time, head width)."""

    keys: Tensor
    values: Tensor

    def select(self, rows: Tensor) -> "KeysValues":
        """Keys that are stored transposed stay so."""
        keys, values = self.keys, self.values.index_select(0, rows)
        if keys.stride(-1) == 1:
            return KeysValues(keys.index_select(0, rows), values)
        return KeysValues(keys.mT.index_select(0, rows).mT, values)

    def extended(self, later: "KeysValues") -> "KeysValues":
        return KeysValues(*(torch.cat(pair, dim=2) for pair in zip(self, later, strict=True)))


class MultiHeadAttention(nn.Module):
    """Multi-head attention. Keys and values are projected separately, so they can be cached."""

    recorded: list[Tensor] | None = None  # see `recording`
    in_bfloat16 = False  # of its keys and values, where the layers around it are int8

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
        return next(project_each([self], source))

    def project_own(self, x: Tensor) -> tuple[Tensor, KeysValues]:
        """Return the queries too, for the self-attention of x (batch, time, width)."""
        queries, *pair = apply_each((self.linear_q, self.linear_k, self.linear_v), x)
        return self.split(queries), self.paired(*pair)

    def paired(self, keys: Tensor, values: Tensor) -> KeysValues:
        """Split the layers' outputs, each (batch, time, width), into heads."""
        pair = map(self.split, (keys, values))
        return KeysValues(*(own.bfloat16() if self.in_bfloat16 else own for own in pair))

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
        if self.recorded is not None:
            self.recorded.append(_weights(heads, source.keys, mask, causal))
        dropout = self.dropout if self.training else 0.0
        mixed = attend(heads, source, mask, dropout, causal)
        output: Tensor = self.linear_out(mixed.transpose(1, 2).flatten(2))
        return output

    def forward_cached(self, x: Tensor, kv_cache: KeysValues | None) -> tuple[Tensor, KeysValues]:
        """Causal self-attention. With cached keys and values `kv_cache`, x is the next position."""
        own = self.project(x) if kv_cache is None else kv_cache.extended(self.project(x))
        return self(x, own, causal=kv_cache is None), own

    def weights(self, queries: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
        """Return the weights (batch, heads, length, time), which `forward` never materialises."""
        return _weights(self.split(self.linear_q(queries)), source.keys, mask, causal=False)

    def split(self, x: Tensor) -> Tensor:
        """(batch, time, width) to (batch, heads, time, head width)."""
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


def project_each(attentions: Sequence[MultiHeadAttention], source: Tensor) -> Iterator[KeysValues]:
    """Project one sequence (batch, time, width) for each of these in turn."""
    layers = [layer for own in attentions for layer in (own.linear_k, own.linear_v)]
    outputs = apply_each(layers, source)
    return (own.paired(next(outputs), next(outputs)) for own in attentions)


def attend(
    heads: Tensor, source: KeysValues, mask: Tensor | None, dropout: float = 0, causal: bool = False
) -> Tensor:
    """Map queries (batch, heads, length, head width) to their mixtures of values, in that shape."""
    if not (heads.is_cpu and source.keys.dtype is torch.bfloat16):
        return F.scaled_dot_product_attention(heads, *source, mask, dropout, causal)
    # On a CPU the fused kernel gains nothing from bfloat16, and its backward pass loses much.
    weights = _weights(heads, source.keys, mask, causal).bfloat16()
    mixed = (F.dropout(weights, dropout) if dropout else weights) @ source.values
    by_position = mixed.transpose(1, 2)
    return by_position.to(heads.dtype, memory_format=torch.contiguous_format).transpose(1, 2)


def _weights(heads: Tensor, keys: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    scaled = (heads * heads.shape[-1] ** -0.5).to(keys.dtype, memory_format=torch.contiguous_format)
    # The product would otherwise copy the keys while transposing them, which is slow.
    scores: Tensor = scaled @ keys.contiguous().mT
    if scores.shape[-1] < _SHORT_ROW:
        scores = at_least_float32(scores)
    if causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if mask is not None:
        scores = scores.add_(additive(mask, scores.dtype))
    return scores.softmax(dim=-1)


def additive(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Adding is much faster than filling. A finite floor keeps a row with no keys from NaN."""
    floor = max(torch.finfo(dtype).min, _FLOOR)
    bias = mask.clamp(min=floor) if mask.is_floating_point() else torch.where(mask, 0, floor)
    return bias.to(dtype)


@contextmanager
def recording(model: nn.Module) -> Iterator[dict[str, list[Tensor]]]:
    """Collect the weights (batch, heads, length, time) of each attention, by its module's name."""
    modules = {k: own for k, own in model.named_modules() if isinstance(own, MultiHeadAttention)}
    weights: dict[str, list[Tensor]] = {name: [] for name in modules}
    for name, module in modules.items():
        module.recorded = weights[name]
    try:
        yield weights
    finally:
        for module in modules.values():
            module.recorded = None
