"""Choose the number of PyTorch's threads, and divide them among batches that are decoded at once.

Beam search is made of many small operations, which gain little from intra-op parallelism.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import TypeVar

import torch

from espst.base.system import usable_cores
from espst.devices.spinning import spin_only_when_alone

T = TypeVar("T")
R = TypeVar("R")

_MOST_AT_ONCE = 4  # more workers would mostly wait for the GIL


def prepare_threads() -> None:
    """PyTorch counts the machine's cores, even those beyond a container's quota."""
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > usable_cores():
        torch.set_num_threads(usable_cores())
    spin_only_when_alone(torch.get_num_threads())


def workers_on(device: torch.device) -> int:
    """Return how many batches are decoded at once."""
    return min(torch.get_num_threads(), _MOST_AT_ONCE) if device.type == "cpu" else 1


def thread_map(
    function: Callable[[T], R], jobs: Sequence[T], device: torch.device
) -> Iterator[tuple[T, R]]:
    """Yield each job with its result, as it is finished."""
    threads, stopped, own = torch.get_num_threads(), threading.Event(), threading.local()
    width = min(workers_on(device), len(jobs))
    if width <= 1:
        yield from ((job, function(job)) for job in jobs)
        return

    def start() -> None:
        own.working = True
        torch.set_num_threads(threads // width)

    def stop_if_asked(*_: object) -> None:
        """Cancel a worker at its next forward call; Ctrl-C reaches only the main thread."""
        if stopped.is_set() and hasattr(own, "working"):
            raise CancelledError

    pool = ThreadPoolExecutor(width, initializer=start)
    hook = torch.nn.modules.module.register_module_forward_pre_hook(stop_if_asked)
    try:
        pending = {pool.submit(function, job): job for job in jobs}
        for future in as_completed(pending):
            yield pending.pop(future), future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
        hook.remove()
        torch.set_num_threads(threads)
