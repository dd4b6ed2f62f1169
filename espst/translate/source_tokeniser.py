"""Turn typed text into a model's source tokens, as its recipe did with the transcripts."""

from dataclasses import dataclass
from functools import cached_property

from espst.text import moses
from espst.text.dictionary import SPACE, WORD_START, Dictionary
from espst.text.normalise import normalise
from espst.text.spelling import Spelling
from espst.text.tokenisers import Tokeniser, character_tokeniser
from espst.translate.word_times import base_letter


@dataclass(frozen=True)
class SourceTokeniser:
    """`pieces` is None for characters, and for an old pack that lacks its SentencePiece model.

    Attributes:
        spelling: None if the recipe did not record it.
        moses_language: None unless the transcripts were tokenised as Moses does.
    """

    dictionary: Dictionary
    pieces: Tokeniser | None
    spelling: Spelling | None
    moses_language: str | None

    @cached_property
    def alphabet(self) -> set[str]:
        units = (moses.unescape(own) for own in self.dictionary.tokens[2:-1] if own != SPACE)
        return {" ", *"".join(units)} - {WORD_START}

    def __call__(self, text: str) -> list[int]:
        """A letter that the model lacks is taken without its case or accents, or else left out."""
        spelt = self.spelling(normalise(text)) if self.spelling else normalise(text)
        forms = ((own, own.lower(), own.upper(), base_letter(own)) for own in spelt)
        known = normalise("".join(next(filter(self.alphabet.__contains__, f), "") for f in forms))
        known = moses.tokenise(known, self.moses_language) if self.moses_language else known
        ids = self.dictionary.ids
        return [ids[token] for token in self._split(known) if token in ids]

    @cached_property
    def _split(self) -> Tokeniser:
        if self.pieces:
            return self.pieces
        longer = [own for own in self.dictionary.tokens[2:-1] if len(own) > 1 and own != SPACE]
        by_length = character_tokeniser(longer)
        if not any(WORD_START in token for token in self.dictionary.tokens):
            return by_length
        return lambda text: by_length(f" {text}".replace(" ", WORD_START)) if text else []
