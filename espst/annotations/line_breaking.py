"""Break text into lines by ICU's rules, which know the words of scripts that have no spaces."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from icu4py.breakers import CharacterBreaker, LineBreaker

from espst.text.normalise import is_wide

Measure = Callable[[str], int]

_SPACES = re.compile("[ \t-\r\x1c-\x1e\x85\u2028\u2029]+")  # not the no-break ones
_PHRASES, _STRICT = "ko@lw=phrase", "und@lb=strict"  # ICU's rules for Korean serve any script


def columns(text: str) -> int:
    """Return the width on a screen, where a combining mark takes no room."""
    return sum(1 + is_wide(c) for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))


def _phrases(text: str) -> Iterator[str]:
    """Yield words, and in Chinese and Japanese phrases. A hyphen or a slash ends none."""
    held = ""
    for piece in LineBreaker(text, _PHRASES):
        if not (held := held + piece).endswith(("-", "/")):
            yield held
            held = ""
    if held:
        yield held


def unbreakable(text: str, width: int, measure: Measure) -> list[str]:
    """Split a text into the pieces that a line may end after. Each keeps the space after it."""
    pieces = list(_phrases(_SPACES.sub(" ", text).strip(" ")))
    for breaker in (LineBreaker, CharacterBreaker):  # for what is still longer than a line
        parts = (breaker(p, _STRICT) if measure(p.rstrip(" ")) > width else [p] for p in pieces)
        pieces = list(chain.from_iterable(parts))
    return pieces


def fill(pieces: Iterable[str], width: int, measure: Measure) -> list[str]:
    """Put as many pieces on each line as fit."""
    lines: list[str] = []
    for piece in pieces:
        if lines and measure((lines[-1] + piece).rstrip(" ")) <= width:
            lines[-1] += piece
        else:
            lines.append(piece)
    return [line.strip(" ") for line in lines if line.strip(" ")]
