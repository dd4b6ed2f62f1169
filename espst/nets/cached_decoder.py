"""The Transformer decoder as a scorer for the beam search: each step computes one position."""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.base.survivors import Survivors
from espst.nets.attention import KeysValues, MultiHeadAttention
from espst.nets.encoded import Encoded

if TYPE_CHECKING:
    from espst.nets.transformer import Decoder

_STEPS_OF_ROOM = 4
_LEAST_ROOM = 32


class Past:
    """The keys and values of every prefix that some hypothesis continues.

    A beam's hypotheses share most of their tokens, so each prefix has one slot, and a hypothesis
    is a mask over its utterance's slots. Reordering the beam then copies no keys or values.
    """

    def __init__(self, sources: list[KeysValues]) -> None:
        # Each is (utterances, heads, slots, head width), two for each layer.
        self._stores = [tensor[:, :, :0] for source in sources for tensor in source]
        self._ancestry = self._stores[0].new_zeros(len(self._stores[0]), 1, 0, dtype=torch.bool)

    def open_slots(self) -> Tensor:
        """Give each hypothesis a new slot; return the mask (utterances, 1, beam, slots in use)."""
        count, beam, used = self._ancestry.shape
        if used + beam > self._stores[0].shape[2]:
            self._make_room(max(_STEPS_OF_ROOM * beam, _LEAST_ROOM))
        own = torch.eye(beam, dtype=torch.bool, device=self._ancestry.device)
        self._ancestry = torch.cat([self._ancestry, own.expand(count, -1, -1)], dim=2)
        return self._ancestry[:, None]

    def extended(self, layer: int, latest: KeysValues) -> KeysValues:
        """Fill a layer's new slots, and return all that are in use."""
        _, beam, used = self._ancestry.shape
        stores = self._stores[2 * layer : 2 * layer + 2]
        for store, tensor in zip(stores, latest, strict=True):
            store[:, :, used - beam : used] = tensor
        return KeysValues(*(store[:, :, :used] for store in stores))

    def _make_room(self, room: int) -> None:
        """Drop the prefixes that no hypothesis continues any more."""
        needed = self._ancestry.any(dim=1)
        order = (~needed).byte().argsort(dim=1, stable=True)[:, : int(needed.sum(dim=1).max())]
        self._ancestry = self._ancestry.take_along_dim(order[:, None], dim=2)
        count, heads, slots, width = self._stores[0].shape
        firsts = torch.arange(count * heads, device=order.device).view(count, heads, 1) * slots
        rows = (firsts + order[:, None]).flatten()
        for index, store in enumerate(self._stores):
            kept = store.reshape(-1, width).index_select(0, rows)
            self._stores[index] = store.new_empty(count, heads, order.shape[1] + room, width)
            self._stores[index][:, :, : order.shape[1]] = kept.view(count, heads, -1, width)

    def select(self, survivors: Survivors) -> None:
        if len(survivors.utterances) < len(self._ancestry):
            self._stores = [store.index_select(0, survivors.utterances) for store in self._stores]
        self._ancestry = survivors.of(self._ancestry)


class CachedDecoder:
    """Only live hypotheses pass through the linear layers, as rows (live, width).

    Attention takes them as a grid (utterances, beam), since they share their utterance's keys.
    """

    def __init__(self, decoder: "Decoder", encoded: Encoded) -> None:
        self._decoder = decoder
        self._mask = encoded.mask
        projected = (layer.src_attn.project(encoded.states) for layer in decoder.layers())
        self._sources = [KeysValues(*(t.contiguous() for t in source)) for source in projected]
        self._past = Past(self._sources)
        self._live: Tensor | None = None
        self._position = 0

    def score(self, tokens: Tensor) -> Tensor:
        """Map tokens (utterances, beam) to log-probabilities (utterances, beam, vocabulary)."""
        self._grid = tokens.shape
        x = self._decoder.embed(self._rows(tokens[..., None]), self._position)[:, 0]
        mask = self._past.open_slots()
        for index, layer in enumerate(self._decoder.layers()):
            own, normed = layer.self_attn, layer.norm1(x)
            latest = (
                own.split(self._spread(part(normed))) for part in (own.linear_k, own.linear_v)
            )
            x += self._attend(own, normed, self._past.extended(index, KeysValues(*latest)), mask)
            x += self._attend(layer.src_attn, layer.norm2(x), self._sources[index], self._mask)
            x += layer.feed_forward(layer.norm3(x))
        self._position += 1
        return self._spread(self._decoder.logits(x).float().log_softmax(dim=1))

    def _attend(
        self, attention: MultiHeadAttention, x: Tensor, source: KeysValues, mask: Tensor
    ) -> Tensor:
        queries = attention.split(self._spread(attention.linear_q(x)))
        mixed = F.scaled_dot_product_attention(queries, *source, mask)
        output: Tensor = attention.linear_out(self._rows(mixed.transpose(1, 2).flatten(2)))
        return output

    def _rows(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self._live is None else rows.index_select(0, self._live)

    def _spread(self, rows: Tensor) -> Tensor:
        if self._live is not None:
            rows = rows.new_zeros(self._grid.numel(), rows.shape[1]).index_copy_(
                0, self._live, rows
            )
        return rows.view(*self._grid, -1)

    def select(self, survivors: Survivors) -> None:
        self._past.select(survivors)
        self._live = survivors.live
        if len(survivors.utterances) < len(self._mask):
            self._mask = self._mask[survivors.utterances]
            self._sources = [source.select(survivors.utterances) for source in self._sources]
