"""Call a function ahead of its use, in a thread and perhaps in worker processes.

A worker's results come through a pipe. DataLoader's come through shared memory, of which a
container has so little that they get lost.
"""

import logging
import multiprocessing
import pickle
import queue
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import torch

from espst.base.signals import STOPS

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 2  # jobs for each thread


class _Worker:
    """Calls the function in its own process or, once that has ended, in the caller's thread."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._pipe, theirs = multiprocessing.Pipe()
        arguments = function, theirs, self._pipe
        self._process = multiprocessing.Process(target=_serve, args=arguments, daemon=True)
        with theirs:
            self._process.start()

    def __call__(self, job: Any) -> Any:
        if not self._pipe.closed:
            try:
                self._pipe.send(job)
                if answer := self._pipe.recv_bytes():
                    return pickle.loads(answer)
            except (EOFError, OSError):
                self._retire()
        return self._function(job)

    def _retire(self) -> None:
        self._pipe.close()
        self._process.join()
        if -(self._process.exitcode or 0) not in STOPS:  # which the trainer has received too
            logger.warning("a loader's worker has ended, perhaps for memory; going on without it")

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(function: Callable[[Any], Any], pipe: Connection, parents_end: Connection) -> None:
    """An empty answer leaves a job that failed to the parent, which then raises its error."""
    parents_end.close()  # so that this ends with the parent
    for number in STOPS:
        signal.signal(number, signal.SIG_DFL)
    torch.set_num_threads(1)
    with suppress(EOFError, OSError):
        while True:
            job, answer = pipe.recv(), b""
            with suppress(Exception):
                answer = pickle.dumps(function(job))  # `send` would put tensors in shared memory
            pipe.send_bytes(answer)


def prefetch(
    function: Callable[[T], R], jobs: Iterable[T], workers: int, finish: Callable[[R], R]
) -> Iterator[R]:
    """Yield `finish(function(job))` for each job in order. `finish` runs in this process."""
    idle: queue.SimpleQueue[Callable[[T], R]] = queue.SimpleQueue()

    def call(job: T) -> R:
        caller = idle.get()
        try:
            return finish(caller(job))
        finally:
            idle.put(caller)

    with ExitStack() as stack:
        for _ in range(workers):
            idle.put(stack.enter_context(closing(_Worker(function))))
        if not workers:
            idle.put(function)
        threads = ThreadPoolExecutor(workers or 1)
        stack.callback(threads.shutdown, cancel_futures=True)
        pending: deque[Future[R]] = deque()
        for job in jobs:
            pending.append(threads.submit(call, job))
            if len(pending) > _AHEAD * (workers or 1):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
