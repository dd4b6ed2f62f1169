"""A back-off n-gram language model over a dictionary's tokens, and its ARPA file."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from espst.base.errors import InputError
from espst.base.reading import numbered_lines
from espst.base.writing import write_text
from espst.text.dictionary import UNKNOWN, Dictionary

START = "\0"  # blank's id, which no text holds

_NEVER = -99.0  # ARPA's logarithm of zero
_CACHED_NUMBERS = 20_000_000  # with a thousand more for each context, so that few are kept
_SECTION = re.compile(r"\\(\d+)-grams:")
_GAP = re.compile(r"[ \t]+")


def packed(ids: Iterable[int]) -> str:
    """An n-gram is a string with a character for each id, which is far smaller than a tuple."""
    return "".join(map(chr, ids))


class NgramLm:
    """Both mappings hold natural logarithms, by packed n-gram."""

    def __init__(
        self, probabilities: Mapping[str, float], backoffs: Mapping[str, float], vocabulary: int
    ) -> None:
        self._probabilities, self._backoffs, self._size = probabilities, backoffs, vocabulary
        self.order = max(map(len, probabilities))
        self._followers = defaultdict[str, str](str)
        for ngram in probabilities:
            self._followers[ngram[:-1]] += ngram[-1]
        self.log_probs = functools.lru_cache(_CACHED_NUMBERS // (vocabulary + 1000))(
            self._log_probs
        )

    def after(self, context: str, token: int) -> str:
        """Return as much of the context and the token as bears on what follows."""
        context += chr(token)
        while context and context not in self._followers and context not in self._backoffs:
            context = context[1:]
        return context

    def _log_probs(self, context: str) -> NDArray[np.float32]:
        """Return those of each next token, (vocabulary,)."""
        if context:
            found = self.log_probs(context[1:]) + np.float32(self._backoffs.get(context, 0.0))
        else:  # a token that the model lacks counts as <unk>
            least = min(self._probabilities[own] for own in self._followers[""])
            found = np.full(self._size, self._probabilities.get(chr(1), least), np.float32)
        for token in self._followers.get(context, ""):
            found[ord(token)] = self._probabilities[context + token]
        return found

    def write(self, path: Path, dictionary: Dictionary) -> None:
        names, levels = _names(dictionary), [list[str]() for _ in range(self.order)]
        for ngram, own in {START: _NEVER * math.log(10), **self._probabilities}.items():
            fields = [f"{own / math.log(10):.4f}", " ".join(names[ord(token)] for token in ngram)]
            if ngram in self._backoffs:
                fields.append(f"{self._backoffs[ngram] / math.log(10):.4f}")
            levels[len(ngram) - 1].append("\t".join(fields))
        lines = ["\\data\\", *(f"ngram {n}={len(own)}" for n, own in enumerate(levels, 1))]
        for length, own_lines in enumerate(levels, 1):
            lines += ["", f"\\{length}-grams:", *own_lines]
        write_text(path, "\n".join([*lines, "", "\\end\\", ""]))

    @classmethod
    def read(cls, path: Path, dictionary: Dictionary) -> "NgramLm":
        """An n-gram with a token that the dictionary lacks is passed over."""
        codes = {name: chr(index) for index, name in enumerate(_names(dictionary))}
        probabilities, backoffs, unigrams = {}, dict[str, float](), 0
        for tokens, probability, backoff in _entries(path):
            unigrams += len(tokens) == 1 and tokens[0] not in ("<s>", "</s>", UNKNOWN)
            if len(ngram := "".join(codes.get(own, "") for own in tokens)) == len(tokens):
                probabilities[ngram] = probability
                backoffs |= {ngram: backoff} if backoff else {}
        probabilities.pop(START, None)
        known = sum(len(own) == 1 and 1 < ord(own) < dictionary.end for own in probabilities)
        if 2 * known <= unigrams:
            raise InputError(
                f"{path}: most of its words are not among the model's tokens; "
                "make one of those tokens with `espst make_ngram_lm`"
            )
        return cls(probabilities, backoffs, len(dictionary))


def _names(dictionary: Dictionary) -> list[str]:
    return ["<s>", *dictionary.tokens[1:-1], "</s>"]


def _entries(path: Path) -> Iterator[tuple[list[str], float, float]]:
    """Yield each n-gram's tokens, and the natural logarithms of its probability and back-off."""
    length = 0
    for number, line in numbered_lines(path):
        if line == "\\end\\" and length:
            return
        if section := _SECTION.fullmatch(line):
            length = int(section[1])
        elif length:
            first, *fields = _GAP.split(line)
            try:
                probability, backoff = map(float, [first, *(fields[length:] or ["0"])])
                if len(fields) < length or not math.isfinite(probability + backoff):
                    raise ValueError
            except ValueError:
                raise InputError(
                    f"{path}:{number}: is not a number and {length} tokens; make the file again"
                ) from None
            yield fields[:length], probability * math.log(10), backoff * math.log(10)
    raise InputError(f"{path}: is no ARPA file, or is cut short; give a whole one, as plain text")
