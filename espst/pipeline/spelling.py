"""Turn a model's tokens into text that people read."""

import math
from dataclasses import dataclass

from espst.kaldi.matrices import Matrix
from espst.pipeline.segments import Segment, Word
from espst.pipeline.word_times import force_align, timed_words
from espst.search.endings import Hypothesis
from espst.text import moses
from espst.text.dictionary import Dictionary


@dataclass(frozen=True)
class Spelling:
    dictionary: Dictionary
    language: str | None
    tokenised: bool

    def segment(self, found: Hypothesis, seconds: float, ctc: Matrix | None = None) -> Segment:
        """`ctc` are log-probabilities (frames, vocabulary) over the clip, to time the words by."""
        ids = [token for token in found.tokens if 0 < token < self.dictionary.end]
        text = self.dictionary.text(ids)
        text = moses.detokenise(text, self.language or "en") if self.tokenised else text
        confidence = math.exp(min(found.score, 0) / max(len(found.tokens), 1))
        words: tuple[Word, ...] = ()
        if ctc is not None and ids and (frames := force_align(ctc, ids)) is not None:
            words = timed_words(self.dictionary.decode(ids), frames * seconds / len(ctc), text)
        return Segment(0, seconds, text, confidence, words=words)
