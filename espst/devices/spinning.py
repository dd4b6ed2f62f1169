"""Stop OpenMP's idle threads from spinning while other programs need the cores.

An idle thread spins for milliseconds. Alone, that is faster than sleeping. On a busy machine it
keeps the very thread that it is waiting for from running, and everything takes several times as
long. GNU's OpenMP reads its settings only once, but it hardly spins while it has more threads than
there are cores. So a spare team of sleeping threads is kept for as long as the machine is busy.
"""

import ctypes
import functools
import os
import threading
import time
from collections.abc import Iterator

import psutil
import torch

from espst.base.system import allowed_cores

_SECONDS = 0.25  # between looks at the load
_TOLERATED = 0.3  # of a core


@functools.cache
def spin_only_when_alone(threads: int) -> None:
    """Start watching the load, if `threads` of GNU's OpenMP share the work."""
    if threads > 1 and "OMP_WAIT_POLICY" not in os.environ and _gnu_openmp():
        threading.Thread(target=_watch, args=(threads,), daemon=True).start()


def _gnu_openmp() -> ctypes.CDLL | None:
    """Its file has no fixed name, but its functions can be reached through PyTorch's."""
    library = ctypes.CDLL(str(torch._C.__file__))
    return library if hasattr(library, "GOMP_parallel") else None


def free_cores() -> Iterator[float]:
    """Yield, every moment, how many of this process's cores other processes have left to it."""

    def clocks() -> tuple[float, float]:
        """Return the time, and the processor time that other processes have used."""
        cores = [own for n, own in enumerate(psutil.cpu_times(percpu=True)) if n in allowed]
        used = sum(own.user + own.nice + own.system for own in cores)
        return time.monotonic(), used - time.process_time()

    allowed = allowed_cores()
    before = clocks()
    while True:
        time.sleep(_SECONDS)
        now = clocks()
        yield len(allowed) - (now[1] - before[1]) / (now[0] - before[0])
        before = now


def _watch(threads: int) -> None:
    release: threading.Event | None = None
    for free in free_cores():
        is_busy = free < threads - _TOLERATED
        if is_busy and not release:
            release = threading.Event()
            threading.Thread(target=_hold_spare_team, args=(release,), daemon=True).start()
        elif release and not is_busy:
            release.set()
            release = None


def _hold_spare_team(release: threading.Event) -> None:
    """A team lives as long as the thread that started it. Its work here is a harmless call."""
    if openmp := _gnu_openmp():
        openmp.GOMP_parallel(openmp.omp_get_thread_num, None, len(allowed_cores()) + 1, 0)
        release.wait()
