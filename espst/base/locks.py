"""Let one process at a time write something."""

import errno
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from espst.base.errors import InputError

logger = logging.getLogger(__name__)


@contextmanager
def exclusively(path: Path, busy: str) -> Iterator[BinaryIO]:
    """Open a file to read and append, or refuse with `busy`. The lock ends with the process."""
    with path.open("a+b") as file:
        try:
            # Unlike flock, lockf is not inherited by loader workers, which outlive a kill briefly.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise InputError(busy) from None
            logger.warning(
                "%s: this file system has no locks; start one job at a time", path.parent
            )
        yield file
