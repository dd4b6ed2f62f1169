"""Self-attention with relative positions (Dai et al., 2019), in both of ESPnet1's forms."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.attention import MultiHeadAttention
from espst.nets.positions import sinusoids

_LEGACY_TABLE = 5000


class RelativePositions(NamedTuple):
    """Relative position embeddings (positions, width), and each query-key pair's index.

    `places` (batch or 1, 1, time * time) points into the flattened products of queries and
    embeddings, where each query's row begins with one extra zero.
    """

    embeddings: Tensor
    places: Tensor

    @classmethod
    def latest(
        cls, time: int, width: int, device: torch.device, past_only: bool
    ) -> "RelativePositions":
        steps = torch.arange(time, device=device)
        query, key = steps[:, None], steps
        column = time - query + key
        column = column.where(key <= query, 0) if past_only else column
        embeddings = sinusoids(torch.arange(time - 1, -time, -1, device=device), width)
        return cls(embeddings, (query * 2 * time + column).view(1, 1, -1))

    @classmethod
    def legacy(cls, time: int, width: int, lengths: Tensor) -> "RelativePositions":
        """Reproduce ESPnet1's legacy relative positions, as for each utterance without padding.

        Its embeddings count down from the end of a table, so those of earlier keys depend on the
        utterance's length, and later keys get the products of the next query.
        """
        steps = torch.arange(time, device=lengths.device)
        query, key = steps[:, None], steps
        earlier = query * (time + 1) + (lengths[:, None, None] - query + key).clamp(min=0)
        later = (query + 1) * (time + 1) + key - query - 1
        embeddings = sinusoids(max(_LEGACY_TABLE, time) - 1 - steps, width)
        return cls(embeddings, earlier.where(key <= query, later).view(len(lengths), 1, -1))

    def by_key(self, products: Tensor) -> Tensor:
        """Map products (batch, heads, time, positions) to (batch, heads, time, time)."""
        batch, heads, time, _ = products.shape
        chosen = F.pad(products, (1, 0)).flatten(2).gather(2, self.places.expand(batch, heads, -1))
        return chosen.view(batch, heads, time, time)


class RelativeAttention(MultiHeadAttention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.linear_pos = nn.Linear(width, width, bias=False)
        self.pos_bias_u = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width // heads)))
        self.pos_bias_v = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width // heads)))

    def attend(self, x: Tensor, mask: Tensor, distances: RelativePositions) -> Tensor:
        """Map x (batch, time, width) to the same shape; `mask` is (batch, 1, 1 or time, time)."""
        queries = self.split(self.linear_q(x))
        positions = self.split(self.linear_pos(distances.embeddings[None].to(x.dtype)))
        scaled = (queries + self.pos_bias_v[:, None]) * queries.shape[-1] ** -0.5
        bias = distances.by_key(scaled @ positions.mT).masked_fill(~mask, -torch.inf)
        return self.mix(queries + self.pos_bias_u[:, None], self.project(x), bias)
