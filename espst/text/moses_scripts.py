"""What Moses's filters make of lines, faults included. espst's recipes use `moses` instead."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from espst.text.sacremoses_parts import load_part

Lines = Sequence[str]


def punctuation_normaliser(language: str) -> Any:
    return load_part("sacremoses.normalize").MosesPunctNormalizer(language, perl_parity=True)


def normalise_punctuation(lines: Lines, language: str) -> Lines:
    return list(map(punctuation_normaliser(language).normalize, lines))


def split_words(
    lines: Lines, language: str, escape: bool = True, at_hyphens: bool = False
) -> Lines:
    tokeniser = load_part("sacremoses.tokenize", "".join(lines)).MosesTokenizer(language)
    return [tokeniser.tokenize(line, at_hyphens, return_str=True, escape=escape) for line in lines]


def join_words(lines: Lines, language: str) -> Lines:
    detokeniser = load_part("sacremoses.tokenize", "".join(lines)).MosesDetokenizer(language)
    return [detokeniser.detokenize(line.split()) for line in lines]


def remove_punctuation(text: str, filler: str = " ") -> str:
    """Replace each punctuation mark, except the apostrophe, with `filler`."""
    kept = (filler if unicodedata.category(c)[0] == "P" and c != "'" else c for c in text)
    return " ".join("".join(kept).split())


def _printable(line: str) -> str:
    return "".join(" " if unicodedata.category(c)[0] == "C" else c for c in line)


# Each takes the lines and their language.
FILTERS: dict[str, Callable[[Lines, str], Lines]] = {
    "normalize-punctuation.perl": normalise_punctuation,
    "tokenizer.perl": split_words,
    "detokenizer.perl": join_words,
    "lowercase.perl": lambda lines, _: [line.lower() for line in lines],
    "remove_punctuation.pl": lambda lines, _: [remove_punctuation(line, "") for line in lines],
    "remove-non-printing-char.perl": lambda lines, _: list(map(_printable, lines)),
}
