"""The TTS text front end: split text into sentences, and map it to the model's characters."""

import re
import unicodedata
from typing import NamedTuple

from espst.annotations.line_breaking import fill, unbreakable
from espst.text.dictionary import SPACE, Dictionary
from espst.text.normalise import normalise
from espst.text.tokenisers import character_tokeniser
from espst.tts.numbers import has_number_words, spell_numbers

_SENTENCE_END = re.compile(r"(?<=[.!?\u2026])\s+|(?<=[\u3002\uff01\uff1f])|\n\s*\n")
_SOFT_HYPHEN = "\u00ad"
_APOSTROPHES = {"\u2019": "'", "'": "\u2019"}


class TokenisedText(NamedTuple):
    """The token ids of each piece to speak, and the characters that had to be left out."""

    pieces: list[list[int]]
    unknown: list[str]


def is_punctuation(character: str) -> bool:
    """Say whether it is silent punctuation; symbols such as `%` and `&` are read aloud."""
    return unicodedata.category(character)[0] == "P" and character not in "%&#@*/\u00a7"


class TextFrontEnd:
    def __init__(self, dictionary: Dictionary) -> None:
        self._ids = {token: dictionary.ids[token] for token in dictionary.tokens[2:-1]}
        self._split = character_tokeniser([t for t in self._ids if len(t) > 1 and t != SPACE])

    @property
    def characters(self) -> list[str]:
        return [token for token in self._ids if token != SPACE]

    def tokenise(self, text: str, most: int, language: str | None) -> TokenisedText:
        """Split into pieces of at most `most` tokens, since attention fails on longer inputs."""
        if language and has_number_words(language):
            text = spell_numbers(text, language, self._is_readable)
        pieces, unknown = [], []
        for sentence in _SENTENCE_END.split(text.replace(_SOFT_HYPHEN, "")):
            known = []
            for token in self._split(normalise(sentence)):
                spelt = self._spelling(token)
                if spelt is None:
                    unknown.append(token)
                known.append(spelt or " " * (token not in _APOSTROPHES))
            lines = fill(unbreakable(normalise("".join(known)), most, len), most, len)
            pieces += [self._encode(line) for line in lines if not all(map(is_punctuation, line))]
        return TokenisedText(pieces, list(dict.fromkeys(unknown)))

    def _is_readable(self, text: str) -> bool:
        return all(self._spelling(c) or c == " " or is_punctuation(c) for c in normalise(text))

    def _spelling(self, token: str) -> str | None:
        if token == SPACE:
            return " "
        forms = token, token.lower(), token.upper(), _APOSTROPHES.get(token)
        return next((form for form in forms if form in self._ids), None)

    def _encode(self, line: str) -> list[int]:
        return [self._ids[token] for token in self._split(line) if token in self._ids]
