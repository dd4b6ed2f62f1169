"""Pass Ctrl-C and SIGTERM on to other processes, and keep waiting while they save their work."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = signal.SIGINT, signal.SIGTERM


@contextmanager
def forwarding_stops(forward: Callable[[int], object]) -> Iterator[None]:
    """Within the block, such a signal only calls `forward` with its number."""
    handlers = {own: signal.signal(own, lambda number, _: forward(number)) for own in STOPS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
