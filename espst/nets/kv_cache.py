"""The Transformer decoder's key/value cache, which a whole beam shares."""

import torch
from torch import Tensor

from espst.nets.attention import KeysValues
from espst.search.scorer import BeamSelection

_STEPS_OF_ROOM = 4
_LEAST_ROOM = 32


class KvCache:
    """A KV cache with one slot for each prefix that a live hypothesis extends.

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
        """Drop the prefixes that no hypothesis extends, and leave `room` free slots."""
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

    def select(self, selection: BeamSelection) -> None:
        if len(selection.utterances) < len(self._ancestry):
            self._stores = [store.index_select(0, selection.utterances) for store in self._stores]
        self._ancestry = selection.of(self._ancestry)
