"""Unicode and white-space normalisation, and the display width of characters."""

import unicodedata

# Zero-width space, word joiner and byte order mark. The zero-width joiner and non-joiner stay:
# they are spelling in Persian and in Indic scripts.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def normalise(text: str) -> str:
    """Compose accents, drop invisible characters, and reduce all white space to single spaces."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def is_wide(character: str) -> bool:
    """Say whether it takes two columns, as in Chinese and Japanese, which have no spaces."""
    return unicodedata.east_asian_width(character) in ("W", "F")


def is_mostly_wide(text: str) -> bool:
    return 2 * sum(map(is_wide, text)) > len(text)
