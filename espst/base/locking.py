"""Keep two processes from writing one thing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from espst.base.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_FOR_WORKERS = 1  # those of a process that was just killed may still hold its lock


@contextmanager
def file_lock(path: Path, busy: str) -> Iterator[None]:
    """Hold the lock file `path`, or refuse with `busy`. The lock ends with the process."""
    # A soft lock would outlive a job that was killed on another node of a cluster.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(_SECONDS_FOR_WORKERS)
    except Timeout:
        raise InputError(busy) from None
    except (OSError, NotImplementedError):
        path.touch()  # which names the cause if the folder cannot be written
        logger.warning("%s: this file system has no locks; run one job at a time", path.parent)
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing the lock removes its file
            path.unlink()
        lock.release()
