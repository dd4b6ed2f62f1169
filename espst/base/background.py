"""Let a thread wait for the disk while the program goes on."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar


class _Queue:
    """Runs steps in order. Once one has failed, the rest are only cleaned up after."""

    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self._thread = thread
        self._last: Future[None] | None = None

    def add(self, step: Callable[[], None], clean_up: Callable[[], None]) -> None:
        before = self._last

        def run() -> None:
            try:
                if before:
                    before.result()
                step()
            finally:
                clean_up()

        self._last = self._thread.submit(run)
        if before and before.done():
            before.result()

    def wait(self) -> None:
        if self._last:
            self._last.result()


_queue: ContextVar[_Queue | None] = ContextVar("queue", default=None)


@contextmanager
def background_writes() -> Iterator[None]:
    """Within the block `enqueue_write` returns at once, and a step's failure is raised later."""
    with ThreadPoolExecutor(1) as thread:
        token = _queue.set(_Queue(thread))
        try:
            yield
            wait_for_writes()
        finally:
            _queue.reset(token)


def enqueue_write(step: Callable[[], None], clean_up: Callable[[], None] = lambda: None) -> None:
    """Run a step after all the earlier ones, and then `clean_up` in any case."""
    if queue := _queue.get():
        queue.add(step, clean_up)
        return
    try:
        step()
    finally:
        clean_up()


def wait_for_writes() -> None:
    """Wait for every step so far, as before reading a file that one of them puts in place."""
    if queue := _queue.get():
        queue.wait()
