"""Spread pure Python work over copies of this process, which inherit all that it has loaded."""

import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from espst.base.errors import InputError
from espst.base.system import forks_processes, usable_cores

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8
_function: Callable[[Any], Any]  # a worker's own; it inherits this, since a closure cannot be sent


def fork_workers() -> int:
    return min(usable_cores(), _MOST_WORKERS) if forks_processes() else 1


def map_in_forks(function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Yield the results in order. With only one core, or no forking, this process does the work."""
    if (workers := fork_workers()) == 1:
        yield from map(function, jobs)
        return
    with ProcessPoolExecutor(workers, None, _inherit, (function,)) as pool:
        try:
            yield from pool.map(_call, jobs)
        except BrokenExecutor:
            raise InputError("a worker was killed, perhaps for memory; free some") from None
        finally:
            pool.shutdown(cancel_futures=True)


def _inherit(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops them, without a traceback


def _call(job: object) -> Any:
    return _function(job)
