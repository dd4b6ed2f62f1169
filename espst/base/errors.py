"""The one exception for mistakes that a user can mend, and helpers for its messages."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice


class InputError(Exception):
    """Bad input. The message names the file, the line or id, the cause and the mend."""


def first_few(names: Collection[object], limit: int = 5) -> str:
    """List some names, and count the rest."""
    shown = ", ".join(str(name) for name in islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean X or Y?" if known words are close, else an empty string."""
    matches = difflib.get_close_matches(word, list(known), n=3, cutoff=0.7)
    return f"; did you mean {' or '.join(matches)}?" if matches else ""
