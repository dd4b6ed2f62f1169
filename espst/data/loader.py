"""The resumable loader: fixed batches in an order that depends only on the seed and the epoch."""

import logging
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from espst.base.errors import InputError
from espst.data.batch import Batch, BatchReader, LoadedBatch
from espst.data.utterances import Utterances
from espst.training.iterators import EpochIterator

logger = logging.getLogger(__name__)

_STOPS = signal.SIGINT, signal.SIGTERM


@dataclass
class _Epoch(Dataset[LoadedBatch | InputError]):
    groups: Sequence[Utterances]
    reader: BatchReader
    seed: Sequence[int] | None

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> LoadedBatch | InputError:
        try:
            return self.reader.read(self.groups[index], self.seed)
        except InputError as error:
            return error  # raised in a worker, it would come back wrapped in a traceback


def _leave_signals_to_the_trainer(_worker: int) -> None:
    """Keep a worker alive while the trainer ends its iteration and writes a snapshot."""
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)


def _started(loader: Iterable[LoadedBatch | InputError]) -> Iterator[LoadedBatch | InputError]:
    """Fork the workers with the signals blocked, since one may come before they can ignore it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        return iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Loader(EpochIterator):
    """Yields a Batch for each group of utterances.

    Args:
        seed: for the order and the augmentation. None keeps the order and does not augment.
        sorted_epochs: keep the order for this many epochs; -1 always.
        workers: processes that read ahead. They change nothing but the speed.
        pinned: prepare batches in page-locked memory, ahead of a GPU. That takes a worker.
    """

    def __init__(
        self,
        groups: Sequence[Utterances],
        reader: BatchReader,
        *,
        seed: int | None = None,
        sorted_epochs: int = 0,
        workers: int = 0,
        pinned: bool = False,
    ) -> None:
        super().__init__()
        self.groups = groups
        self.reader = reader
        self._seed = seed
        self._sorted_epochs = sorted_epochs
        self._workers = max(workers, int(pinned))
        self._pinned = pinned
        self._named: set[str] = set()

    def __len__(self) -> int:
        return len(self.groups)

    def batches(self, epoch: int, start: int) -> Iterator[Batch | None]:
        seed = None if self._seed is None else (self._seed, epoch)
        order = np.arange(len(self.groups))
        if seed and 0 <= self._sorted_epochs <= epoch:
            np.random.default_rng(seed).shuffle(order)
        remaining = _Epoch([self.groups[i] for i in order[start:]], self.reader, seed)
        for loaded in _started(self._load(remaining)):
            if isinstance(loaded, InputError):
                raise loaded
            for key in loaded.skipped.keys() - self._named:
                logger.warning("%s: %s %s; skipped", self.reader.path, key, loaded.skipped[key])
                self._named.add(key)
            yield loaded.batch

    def _load(self, epoch: _Epoch) -> Iterable[LoadedBatch | InputError]:
        return DataLoader(
            epoch,
            batch_size=None,
            num_workers=self._workers,
            pin_memory=self._pinned,
            multiprocessing_context="fork" if self._workers else None,  # shares the utterances
            worker_init_fn=_leave_signals_to_the_trainer,
            # Without a generator of its own it would draw from the one that dropout uses.
            generator=torch.Generator(),
        )
