"""Detokenise hypotheses into readable text, and time their words by CTC forced alignment."""

import math
from dataclasses import dataclass

from espst.annotations.segments import Segment, Word
from espst.kaldi.matrices import Matrix
from espst.search.forced_alignment import force_align
from espst.search.hypotheses import Hypothesis
from espst.text import moses
from espst.text.dictionary import Dictionary
from espst.translate.word_times import timed_words


@dataclass(frozen=True)
class Detokeniser:
    dictionary: Dictionary
    language: str | None
    tokenised: bool

    def segment(self, found: Hypothesis, seconds: float, ctc: Matrix | None = None) -> Segment:
        """Build a Segment. CTC log-posteriors `ctc` (frames, vocabulary) give the word times."""
        ids = [token for token in found.tokens if 0 < token < self.dictionary.end]
        text = self.dictionary.text(ids)
        text = moses.detokenise(text, self.language or "en") if self.tokenised else text
        confidence = math.exp(min(found.score, 0) / max(len(found.tokens), 1))
        words: tuple[Word, ...] = ()
        if ctc is not None and ids and (frames := force_align(ctc, ids)) is not None:
            timed = timed_words(self.dictionary.decode(ids), frames * seconds / len(ctc), text)
            words = tuple(word for word, _ in timed)
        return Segment(0, seconds, text, confidence, words=words, truncated=found.truncated)
