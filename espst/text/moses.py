"""Moses tokenisation by sacremoses, which is imported lazily because it takes half a second."""

import functools
import importlib.machinery
import importlib.util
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


@functools.cache
def _normaliser(language: str) -> Any:
    """Load only sacremoses's normaliser, for a fast start: recipes run it once per file."""
    package = importlib.util.find_spec("sacremoses")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec("normalize", folders)
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.MosesPunctNormalizer(lang=language, perl_parity=True)


def normalise_punctuation(text: str, language: str) -> str:
    return str(_normaliser(language).normalize(text))


def split_words(text: str, language: str, escape: bool = True, at_hyphens: bool = False) -> str:
    tokeniser = _tool("MosesTokenizer", language)
    return str(tokeniser.tokenize(text, at_hyphens, return_str=True, escape=escape))


def tokenise(text: str, language: str, case: str = "tc") -> str:
    """Normalise punctuation, apply one of ESPnet1's casings, then tokenise and escape.

    `tc` keeps the case, `lc` is lower case, and `lc.rm` also drops punctuation but apostrophes.
    """
    text = normalise_punctuation(text, language)
    if case != "tc":
        text = text.lower()
    if case == "lc.rm":
        text = remove_punctuation(text)
    return split_words(text, language)


def remove_punctuation(text: str, filler: str = " ") -> str:
    """Replace each punctuation mark, except the apostrophe, with `filler`."""
    kept = (filler if unicodedata.category(c)[0] == "P" and c != "'" else c for c in text)
    return " ".join("".join(kept).split())


def detokenise(text: str, language: str) -> str:
    return str(_tool("MosesDetokenizer", language).detokenize(text.split()))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)


def escapes_in(text: str) -> list[str]:
    """Find escapes such as `&apos;`, which a tokeniser should keep whole."""
    return _ESCAPE.findall(text)
