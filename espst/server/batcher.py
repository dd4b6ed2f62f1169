"""Run the models' work on one thread, in batches that requests share."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")

BATCH_SECONDS = 60.0  # of sound, which bounds how long a new request waits

_MOST_ITEMS = 32
_MOST_DELAY = 5.0  # seconds
_GATHERING = 0.25  # of the last batch's time, and in seconds at most


class _Item(NamedTuple):
    due: float
    work: Callable[[Sequence[Any]], Sequence[Any]]
    value: Any
    seconds: float
    future: Future[Any]


class Batcher:
    """Serves the earliest deadline first.

    Clients that have just been answered tend to ask again, so it waits a moment for as many as
    there were. Otherwise the first to return would get a batch to itself. One client never waits.
    """

    def __init__(self) -> None:
        self._items: list[_Item] = []
        self._changed, self._is_closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._serve, name="batcher", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        with self._changed:
            return sum(not item.future.cancelled() for item in self._items)

    def submit(
        self,
        work: Callable[[Sequence[T]], Sequence[R]],
        value: T,
        seconds: float = 0.0,
        served: float = 0.0,
    ) -> Future[R]:
        """Values whose `work` is equal may share a batch. Cancel the future to withdraw one.

        Args:
            seconds: the length of its sound.
            served: that of its request's earlier values, for which it gives way to new requests.
        """
        item = _Item(time.monotonic() + min(served, _MOST_DELAY), work, value, seconds, Future())
        with self._changed:
            self._items.append(item)
            self._changed.notify()
        return item.future

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        expected, until = 0, 0.0
        while batch := self._next(expected, until):
            started = time.monotonic()
            _run([item for item in batch if item.future.set_running_or_notify_cancel()])
            expected, ended = min(len(batch) + len(self), _MOST_ITEMS), time.monotonic()
            until = ended + _GATHERING * min(ended - started, 1)
            del batch  # or its sound would stay in memory while the server is idle

    def _next(self, expected: int, until: float) -> list[_Item]:
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) >= expected, until - time.monotonic())
            self._changed.wait_for(lambda: self._items or self._is_closed)
            return self._take() if self._items else []

    def _take(self) -> list[_Item]:
        first, *others = sorted(self._items, key=lambda item: item.due)
        batch, self._items, room = [first], [], BATCH_SECONDS - first.seconds
        for item in (item for item in others if not item.future.cancelled()):
            # A clip that is not due would only slow down those that are.
            is_due = item.due <= max(time.monotonic(), first.due + _MOST_DELAY / 2)
            if (
                is_due
                and item.work == first.work
                and item.seconds <= room
                and len(batch) < _MOST_ITEMS
            ):
                batch.append(item)
                room -= item.seconds
            else:
                self._items.append(item)
        return batch


def _run(batch: Sequence[_Item]) -> None:
    """If a batch fails, each value is tried alone, so that only the culprit's request does."""
    try:
        results = batch[0].work([item.value for item in batch]) if batch else []
    except Exception as error:
        if not batch[1:]:
            return batch[0].future.set_exception(error)
        for item in batch:
            _run([item])
    else:
        for item, result in zip(batch, results, strict=True):
            item.future.set_result(result)
    return None
