"""The one exception for mistakes that a user can mend, and helpers for its messages."""

import difflib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import NoReturn


class InputError(Exception):
    """Bad input. The message names the file, the line or id, the cause and the mend."""


# Takes a message. A reader that is given one reports each fault and goes on, rather than stop.
ErrorHandler = Callable[[str], None]


def refuse(message: str) -> NoReturn:
    raise InputError(message) from None


def error_message(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the messages of a trial, which the real run will give again."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def is_out_of_memory(error: BaseException) -> bool:
    """torch raises a RuntimeError for it, and on a CPU one of no special kind."""
    signs = ("can't allocate memory", "std::bad_alloc", "out of memory")
    said = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return said or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def first_few(names: Collection[object], limit: int = 5, between: str = ", ") -> str:
    """List some names, and count the rest."""
    shown = between.join(str(name) for name in islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean X or Y?" if known words are close, else an empty string."""
    matches = difflib.get_close_matches(word, list(known), n=3, cutoff=0.7)
    return f"; did you mean {' or '.join(matches)}?" if matches else ""


@dataclass
class FailedFiles:
    """Lets a command go on past the files that it cannot read, and fail at the end."""

    total: int
    names: list[object] = field(default_factory=list)

    def add(self, name: object, error: Exception) -> None:
        if self.total == 1:
            raise error
        logging.getLogger(__name__).warning("%s", error_message(error))
        self.names.append(name)

    def raise_if_any(self) -> None:
        if self.names:
            count = f"{len(self.names)} of {self.total}"
            raise InputError(f"{count} files were left out: {first_few(self.names)}")
