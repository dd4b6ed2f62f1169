"""Spread work over this machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import pairwise
from typing import TypeVar

from espst.base.errors import InputError
from espst.base.system import usable_cores

T = TypeVar("T")
R = TypeVar("R")


def split_evenly(items: Sequence[T], parts: int) -> list[Sequence[T]]:
    """Cut into contiguous parts whose sizes differ by at most one, the larger first."""
    size, larger = divmod(len(items), parts)
    bounds = [part * size + min(part, larger) for part in range(parts + 1)]
    return [items[start:end] for start, end in pairwise(bounds)]


def map_in_processes(function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
    """Call `function` on each job, with at most one single-threaded process per core."""
    workers = min(len(jobs), usable_cores())
    if workers <= 1:
        return [function(job) for job in jobs]
    context = multiprocessing.get_context("spawn")  # forking a threaded process can deadlock
    with ProcessPoolExecutor(workers, context, initializer=_use_one_thread) as pool:
        try:
            return list(pool.map(function, jobs))
        except BrokenProcessPool:
            raise InputError("a worker was killed, perhaps for memory; try --nj 1") from None


def _use_one_thread() -> None:
    # This runs before the first job is unpickled, so before numpy starts its threads.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
