"""A file for C libraries to write to, which keeps a full disk's error from them.

libsndfile cannot pass on an exception from a Python file, and HDF5 crashes while it closes a file
that it failed to write.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class DeferringFile(io.FileIO):
    """Every write seems to succeed; `check` raises the error of one that did not."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
            self.seek(len(rest), io.SEEK_CUR)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = error
            return size or 0

    def check(self) -> None:
        if self._error:
            raise self._error


@contextmanager
def deferring_errors(file: Path | int) -> Iterator[DeferringFile]:
    """Open a path or a descriptor. A failed write is raised at the end, in place of its effects."""
    with DeferringFile(file, "w+", closefd=isinstance(file, Path)) as opened:
        try:
            yield opened
        finally:
            opened.check()
