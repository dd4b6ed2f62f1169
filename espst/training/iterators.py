"""Endless, resumable iterators over batches, which track the epoch and the position in it."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, cast

import numpy as np
import torch
from torch.utils import data

from espst.base.errors import InputError
from espst.training import distributed
from espst.training.randomness import random_state, set_random_state

logger = logging.getLogger(__name__)

# These draw an epoch's whole order when it begins.
_REPEATABLE_SAMPLERS = (
    data.SequentialSampler,
    data.RandomSampler,
    data.SubsetRandomSampler,
    data.WeightedRandomSampler,
    data.DistributedSampler,
)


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
        collate: Callable[[list[Any]], Any] = data.default_collate,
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


class LoaderIterator(EpochIterator):
    """The batches of a DataLoader, or of a list.

    To resume within an epoch, it goes back to the random state in which the epoch began, and reads
    past the batches that were used.
    """

    def __init__(self, loader: Iterable[Any]) -> None:
        super().__init__()
        self._loader = loader
        try:
            self._length = len(cast(Sized, loader))
        except TypeError:
            self._length = 0
        if not self._length:
            raise InputError(
                "the updater needs some batches, and their number to count epochs by; give a "
                "DataLoader whose data set has a length, or an EpochIterator"
            )
        inner = getattr(loader, "batch_sampler", None)
        self._sampler: Any = getattr(inner, "sampler", inner or getattr(loader, "sampler", None))
        owners = (getattr(own, "generator", None) for own in (loader, self._sampler))
        self._generators = [own for own in owners if isinstance(own, torch.Generator)]
        self._first_state: Mapping[str, Any] = {}

    def __len__(self) -> int:
        return self._length

    def batches(self, epoch: int, start: int) -> Iterator[Any]:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)
        if not start:
            self._first_state = self._random_state()
            return iter(self._loader)
        now = random_state()
        set_random_state(self._first_state["global"])
        remaining = iter(self._loader)
        for _ in range(start):
            next(remaining)
        set_random_state(now)
        return remaining

    def _random_state(self) -> dict[str, Any]:
        return {"global": random_state(), "own": [own.get_state() for own in self._generators]}

    def state_dict(self) -> dict[str, Any]:
        first = self._first_state if self.position else self._random_state()
        return super().state_dict() | {"random": first}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._first_state = state.get("random") or self._random_state()
        for generator, stored in zip(self._generators, self._first_state["own"], strict=False):
            generator.set_state(stored)
        if cause := self._unrepeatable():
            logger.warning("the batches may differ from an unbroken run's, as the loader %s", cause)

    def _unrepeatable(self) -> str | None:
        loader = self._loader
        if not isinstance(loader, data.DataLoader):
            return None if isinstance(loader, Sequence) else "is no DataLoader"
        if isinstance(loader.dataset, data.IterableDataset):
            return "reads an IterableDataset"
        if loader.persistent_workers:
            return "has persistent workers"
        if type(self._sampler) not in _REPEATABLE_SAMPLERS:
            return "has a sampler of its own"
        is_shared = isinstance(self._sampler, data.DistributedSampler) and not loader.num_workers
        return None if is_shared or distributed.world_size() == 1 else "draws in each process"
