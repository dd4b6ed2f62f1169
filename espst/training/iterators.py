"""Endless, resumable iterators over batches, which track the epoch and the position in it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from torch.utils.data import default_collate

from espst.base.errors import InputError
from espst.training import distributed


class EpochIterator(ABC):
    """Yields the batches of epoch 0, then those of epoch 1, and so on.

    A subclass derives each epoch's batches from the epoch number alone, so resuming needs only the
    epoch and the batch index.
    """

    def __init__(self) -> None:
        self.epoch = 0
        self.position = 0
        self._remaining: Iterator[Any] | None = None

    @abstractmethod
    def __len__(self) -> int:
        """The number of batches in the current epoch."""

    @abstractmethod
    def batches(self, epoch: int, start: int) -> Iterator[Any]:
        """Yield an epoch's batches from index `start`. None stands for one that was unusable."""

    @property
    def epoch_detail(self) -> float:
        return self.epoch + self.position / len(self)

    @property
    def is_new_epoch(self) -> bool:
        return self.epoch > 0 and self.position == 0

    def __iter__(self) -> "EpochIterator":
        return self

    def __next__(self) -> Any:
        if self._remaining is None:
            self._remaining = self.batches(self.epoch, self.position)
        batch = next(self._remaining)
        self.position += 1
        if self.position == len(self):
            self.epoch, self.position = self.epoch + 1, 0
            self.finalize()
        return batch

    def finalize(self) -> None:
        """Release the current epoch's iterator, and with it any loader workers."""
        self._remaining = None

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "position": self.position, "length": len(self)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore the position. If the number of batches has changed, the epoch restarts."""
        self.epoch = state["epoch"]
        self.position = state["position"] if state["length"] == len(self) else 0
        self.finalize()


class SerialIterator(EpochIterator):
    """Batches of `batch_size` items from anything with a length and an index.

    In a job of several processes, each gets `batch_size` items of its own.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        collate: Callable[[list[Any]], Any] = default_collate,
    ) -> None:
        super().__init__()
        if len(dataset) == 0 or batch_size < 1:
            raise InputError("SerialIterator needs some data, and a batch size of at least 1")
        self._dataset = dataset
        self._batch_size = batch_size * distributed.world_size()
        self._seed = seed if shuffle else None
        self._collate = collate

    def __len__(self) -> int:
        return math.ceil(len(self._dataset) / self._batch_size)

    def batches(self, epoch: int, start: int) -> Iterator[Any]:
        order = np.arange(len(self._dataset))
        if self._seed is not None:
            np.random.default_rng([self._seed, epoch]).shuffle(order)
        for first in range(start * self._batch_size, len(order), self._batch_size):
            indices = order[first : first + self._batch_size].tolist()
            own = indices[distributed.rank() :: distributed.world_size()]
            yield self._collate([self._dataset[index] for index in own]) if own else None
