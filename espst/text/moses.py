"""Moses tokenisation that can be undone, in any language.

Moses splits off every character that it does not know as a letter, and puts back only ASCII
punctuation at the edges of words. So everything else is masked by a letter while Moses runs.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from espst.text.languages import base_language
from espst.text.moses_scripts import punctuation_normaliser
from espst.text.moses_scripts import remove_punctuation as remove_punctuation

CASES = ("tc", "lc", "lc.rm")

# Quotation marks that are part of a word have escapes of their own, so they are never paired.
_LITERAL_QUOTES = {"&#39;": "'", "&#34;": '"'}
_ESCAPES = _LITERAL_QUOTES | {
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
_MASKED_ESCAPES = {mark: name for name, mark in reversed(_ESCAPES.items())}

_MASK = "\u01c2"  # a letter with no case
_FIXED_SPACES = "\u00a0\u2007\u202f"
# Published results in these languages are on text with Moses's plain quotes and dashes.
_NORMALISED = ("en", "de")
# Moses splits their words at an apostrophe, and joins them again.
_ELIDING = ("en", "fr", "it")
# sacremoses's rules for Czech join every number to the word before it.
_OWN_DETOKENISER = (*_ELIDING, "ga", "ko")
# Curly apostrophes, the middle dots of Catalan and Tibetan, and Hebrew's geresh and gershayim.
_SPELLING_MARK = re.compile(r"(?<=\S)[\u2018\u2019\u00b7\u0f0b\u05f3\u05f4](?=\w)")
_FOR_DETOKENISER = re.compile(
    rf"&#3[49];|[{_MASK}{_FIXED_SPACES}]|(?<![^ ])[$\u00a2-\u00a5\u20a0-\u20c0](?= (?!\d))"
)


@functools.cache
def _tool(name: str, language: str) -> Any:
    import sacremoses  # late, because it takes half a second

    return getattr(sacremoses, name)(lang=language)


_normaliser = functools.cache(punctuation_normaliser)


@functools.cache
def _letters() -> frozenset[str]:
    return frozenset(_tool("MosesTokenizer", "en").IsAlnum) - {_MASK}


def _unmask(text: str, hidden: Iterable[str], spelling: Mapping[str, str]) -> str:
    originals = (spelling.get(original, original) for original in hidden)
    return re.sub(_MASK, lambda _: next(originals), text)


def tokenise(text: str, language: str, case: str = "tc") -> str:
    """Apply one of ESPnet1's casings, then tokenise and escape, so that `detokenise` undoes it.

    `tc` keeps the case, `lc` is lower case, and `lc.rm` also drops punctuation but apostrophes.
    """
    language = base_language(language)
    if language in _NORMALISED:
        text = _with_plain_punctuation(text, language)
    if case != "tc":
        dotless = {ord("I"): "\u0131", ord("\u0130"): "i"} if language in ("tr", "az") else {}
        text = text.translate(dotless).lower()
    if case == "lc.rm":
        text = _without_punctuation(text)
    tokens = _split(text, language, quotes="\"'" if language == "en" else '"')
    if {*"\"'"} & {*text} and detokenise(tokens, language) != text:  # they do not come in pairs
        return _split(text, language, quotes="")
    return tokens


def _with_plain_punctuation(text: str, language: str) -> str:
    # Moses would turn this apostrophe into a double quote, and the space in 10 000 into a point.
    text = text.replace("\u2019", "'")
    kept = re.compile(f"[{_MASK}{_FIXED_SPACES}]")
    return _unmask(_normaliser(language).normalize(kept.sub(_MASK, text)), kept.findall(text), {})


def _without_punctuation(text: str) -> str:
    kept = re.compile(rf"{_SPELLING_MARK.pattern}|{_MASK}|(?<=\w)[{_FIXED_SPACES}](?=\w)")
    return _unmask(remove_punctuation(kept.sub(_MASK, text)), kept.findall(text), {})


@functools.cache
def _word_pattern(language: str, quotes: str) -> re.Pattern[str]:
    """Match the marks before a word that the detokeniser puts back, the word, and those after."""
    spaced = "" if language == "fr" else "?!:;%"  # in French it would add a space before these
    before = rf"[(\[{{¿¡{quotes}]*(?:[$£€](?=\d))?"
    return re.compile(rf"({before})(.*?)([,.)\]}}{spaced}{quotes}]*)", re.DOTALL)


def _split(text: str, language: str, quotes: str) -> str:
    words, hidden = [], []
    for whole in text.split(" "):
        match = _word_pattern(language, quotes).fullmatch(whole)
        assert match is not None
        before, word, after = match.groups()
        shown = [_is_safe(word, index, language) for index in range(len(word))]
        hidden += [c for c, is_shown in zip(word, shown, strict=True) if not is_shown]
        masked = (c if is_shown else _MASK for c, is_shown in zip(word, shown, strict=True))
        words.append("".join([before, *masked, after]))
    tokens = _tool("MosesTokenizer", language).tokenize(" ".join(words), return_str=True)
    return _unmask(tokens, hidden, _MASKED_ESCAPES)


def _is_safe(word: str, index: int, language: str) -> bool:
    """Say whether Moses may see this character of a word."""
    if word[index] in _letters():
        return True
    left, right = word[index - 1 : index], word[index + 1 : index + 2]
    if word[index] == "'" and language in _ELIDING:
        return left.isalpha() and right.isalpha() and {left, right} <= _letters()
    return word[index] == "." and "." not in (left, right)


def detokenise(text: str, language: str) -> str:
    language = base_language(language)
    tool = _tool("MosesDetokenizer", language if language in _OWN_DETOKENISER else "other")
    joined = tool.detokenize(_FOR_DETOKENISER.sub(_MASK, text).split())
    return _unmask(joined, _FOR_DETOKENISER.findall(text), _LITERAL_QUOTES)


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)


def escapes_in(text: str) -> list[str]:
    """Find escapes such as `&apos;`, which a tokeniser should keep whole."""
    return _ESCAPE.findall(text)
