"""The resumable loader: fixed batches in an order that depends only on the seed and the epoch."""

import functools
import logging
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from espst.data.batch import Batch, BatchReader, LoadedBatch
from espst.data.prefetch import prefetch
from espst.data.utterances import Utterances
from espst.devices.selection import CPU
from espst.training.iterators import EpochIterator

logger = logging.getLogger(__name__)


class Loader(EpochIterator):
    """Yields a Batch for each group of utterances.

    Args:
        seed: for the order and the augmentation. None keeps the order and does not augment.
        sorted_epochs: keep the order for this many epochs; -1 always.
        workers: processes that read ahead. They change nothing but the speed.
        device: where the batches will go. A thread reads ahead of any but the CPU.
    """

    def __init__(
        self,
        groups: Sequence[Utterances],
        reader: BatchReader,
        *,
        seed: int | None = None,
        sorted_epochs: int = 0,
        workers: int = 0,
        device: torch.device = CPU,
    ) -> None:
        super().__init__()
        self.groups = groups
        self.reader = reader
        self._seed = seed
        self._sorted_epochs = sorted_epochs
        self._workers = max(workers, 0)
        self._device = device
        self._named: set[str] = set()

    def __len__(self) -> int:
        return len(self.groups)

    def batches(self, epoch: int, start: int) -> Iterator[Batch | None]:
        seed = None if self._seed is None else (self._seed, epoch)
        order = np.arange(len(self.groups))
        if seed and 0 <= self._sorted_epochs <= epoch:
            np.random.default_rng(seed).shuffle(order)
        read = functools.partial(self.reader.read, seed=seed)
        groups = (list(self.groups[index]) for index in order[start:])
        is_ahead = self._workers or self._device != CPU
        loading = (
            prefetch(read, groups, self._workers, self._pin) if is_ahead else map(read, groups)
        )
        for loaded in loading:
            for key in loaded.skipped.keys() - self._named:
                logger.warning("%s: %s %s; skipped", self.reader.path, key, loaded.skipped[key])
                self._named.add(key)
            yield loaded.batch

    def _pin(self, loaded: LoadedBatch) -> LoadedBatch:
        """CUDA copies from page-locked memory while it computes."""
        if loaded.batch is None or self._device.type != "cuda":
            return loaded
        with torch.cuda.device(self._device):  # each thread starts with GPU 0
            return loaded._replace(batch=loaded.batch.pinned())
