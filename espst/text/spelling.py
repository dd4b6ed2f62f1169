"""Take the case and the punctuation off a transcript, and keep what its orthography spells with."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from espst.text.moses import CASES
from espst.text.normalise import split_at_spaces

SOURCE_CASES = (*CASES, "tc.rm")

# Unicode files these under punctuation. It has clicks, tone letters and `=` elsewhere.
_USUAL_LETTERS = "'\u2018\u2019:\u00b7-\u2010\u2011"
_SOMETIMES_LETTERS = "!?/\\#@&%*_"  # for clicks, glottal stops and vowels, as on a typewriter
_APOSTROPHES = "'\u2019"
_NO_BREAK = "\u00a0\u202f"
_BEFORE_A_LETTER = 0.2  # the share of a mark's uses that makes it one
_MIXED_WORDS = 0.01


class Spelling(NamedTuple):
    """`case` is one of SOURCE_CASES. Those that end in `.rm` drop the marks around words.

    Attributes:
        letters: marks that stay even so, as apostrophes and all marks inside a word do.
    """

    case: str = "tc"
    letters: str = ""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Spelling":
        """Choose the one that loses no distinction that these transcripts make."""
        words = Counter(word for text in texts for word in split_at_spaces(text))
        letters = "".join(mark for mark in _SOMETIMES_LETTERS if _is_a_letter(mark, words))
        return cls("tc.rm" if _has_distinctive_case(words) else "lc.rm", _USUAL_LETTERS + letters)

    def __call__(self, text: str) -> str:
        text = text if self.case.startswith("tc") else text.lower()
        if not self.case.endswith(".rm"):
            return text
        punctuation = {c for c in set(text) if unicodedata.category(c)[0] == "P"}
        marks = "".join(punctuation - set(_APOSTROPHES)) + _NO_BREAK
        around = "".join(set(marks) - set(self.letters))
        words = (word.strip(around) for word in split_at_spaces(text))
        return " ".join(word for word in words if word.strip(marks))


def _is_a_letter(mark: str, words: Counter[str]) -> bool:
    before = re.compile(rf"{re.escape(mark)}+(?=[^\W\d_])")
    own = {word: count for word, count in words.items() if mark in word}
    as_letter = sum(count for word, count in own.items() if before.search(word))
    return bool(own) and as_letter >= _BEFORE_A_LETTER * sum(own.values())


def _has_distinctive_case(words: Counter[str]) -> bool:
    """Names and sentences only start with capitals. One within a word stands for a sound."""

    def is_mixed(word: str) -> bool:
        inner = any(a.isalpha() and b.isupper() for a, b in pairwise(word))
        return inner and not word.isupper()

    mixed = sum(count for word, count in words.items() if is_mixed(word))
    return mixed > _MIXED_WORDS * words.total()
