"""Unicode and white-space normalisation, and what a text's script says about its spacing."""

import functools
import re
import unicodedata
from collections.abc import Iterable

# The word joiner and the byte order mark. The zero-width joiner and non-joiner stay: they are
# spelling in Persian and in Indic scripts.
_INVISIBLE = dict.fromkeys(map(ord, "\u2060\ufeff"))
_NO_BREAK = "\u00a0\u202f"
_GAP = re.compile(rf"\s{{2,}}|[^\S {_NO_BREAK}]")
_ZERO_WIDTH_SPACES = re.compile("\u200b+")
_UNSPACED_SCRIPTS = (
    *("CJK", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER", "MYANMAR"),
    *("TIBETAN", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)


def normalise(text: str) -> str:
    """Compose accents, drop invisible characters, and reduce white space to single spaces.

    What is spelling stays: a no-break space between two characters, as in French and Mongolian,
    and the zero-width space that marks words in a script with no spaces, such as Khmer.
    """
    visible = _ZERO_WIDTH_SPACES.sub(_if_between_words, text.translate(_INVISIBLE))
    return _GAP.sub(" ", unicodedata.normalize("NFC", visible).strip())


def _if_between_words(found: re.Match[str]) -> str:
    before, after = (found.string[at : at + 1] for at in (found.start() - 1, found.end()))
    is_inside = before.strip() and after.strip() and any(map(_is_unspaced, before + after))
    return "\u200b" if is_inside else ""


def split_at_spaces(text: str) -> list[str]:
    """Split into words or tokens. Unlike str.split, this keeps a no-break space."""
    return re.findall(rf"[\S{_NO_BREAK}]+", text)


def tokens_in(line: str) -> list[str]:
    """Read a line of tokens, any of which may be a no-break or zero-width space."""
    return split_at_spaces(unicodedata.normalize("NFC", line.translate(_INVISIBLE)))


@functools.cache
def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def is_unspaced(texts: Iterable[str]) -> bool:
    """Say whether most letters are of scripts that put no spaces between words."""
    letters = [_is_unspaced(c) for text in texts for c in text if c.isalpha()]
    return 2 * sum(letters) > len(letters)


def is_wide(character: str) -> bool:
    """Say whether it takes two columns, as in Chinese and Japanese, which have no spaces."""
    return unicodedata.east_asian_width(character) in ("W", "F")
