"""Moses's tokenisation, by sacremoses, which is imported late because that takes half a second."""

import functools
import re
import unicodedata
from typing import Any

CASES = ("tc", "lc", "lc.rm")

_ESCAPES = {
    "&amp;": "&",
    "&#124;": "|",
    "&lt;": "<",
    "&gt;": ">",
    "&apos;": "'",
    "&quot;": '"',
    "&#91;": "[",
    "&#93;": "]",
}
_ESCAPE = re.compile("|".join(_ESCAPES))


@functools.cache
def _tool(name: str, language: str) -> Any:
    import sacremoses

    return getattr(sacremoses, name)(lang=language)


def tokenise(text: str, language: str, case: str = "tc") -> str:
    """Normalise punctuation, apply one of ESPnet1's casings, then tokenise and escape.

    `tc` keeps the case, `lc` is lower case, and `lc.rm` also drops punctuation but apostrophes.
    """
    text = _tool("MosesPunctNormalizer", language).normalize(text)
    if case != "tc":
        text = text.lower()
    if case == "lc.rm":
        text = remove_punctuation(text)
    return str(_tool("MosesTokenizer", language).tokenize(text, return_str=True))


def remove_punctuation(text: str) -> str:
    kept = (" " if unicodedata.category(c)[0] == "P" and c != "'" else c for c in text)
    return " ".join("".join(kept).split())


def detokenise(text: str, language: str) -> str:
    return str(_tool("MosesDetokenizer", language).detokenize(text.split()))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)


def escapes_in(text: str) -> list[str]:
    """Find escapes such as `&apos;`, which a tokeniser should keep whole."""
    return _ESCAPE.findall(text)
