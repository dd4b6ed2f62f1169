"""Detokenise hypotheses into readable text, and time their words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from espst.annotations.segments import Segment
from espst.kaldi.matrices import Matrix
from espst.search.forced_alignment import force_align
from espst.search.hypotheses import Hypothesis
from espst.text import moses
from espst.text.dictionary import SPACE, WORD_START, Dictionary
from espst.text.normalise import is_unspaced
from espst.translate.word_times import timed_words


@dataclass(frozen=True)
class Detokeniser:
    dictionary: Dictionary
    language: str | None
    tokenised: bool

    def text(self, ids: Sequence[int]) -> str:
        text = self.dictionary.text(ids)
        return moses.detokenise(text, self.language or "en") if self.tokenised else text

    @cached_property
    def word_starts(self) -> list[bool]:
        """For each token, whether a word may end before it."""
        return [
            own == SPACE or own.startswith(WORD_START) or is_unspaced([own])
            for own in self.dictionary.tokens[:-1]
        ] + [True]

    def segment(
        self,
        found: Hypothesis,
        seconds: float,
        ctc: Matrix | None = None,
        times: Matrix | None = None,
    ) -> Segment:
        """Time the words by CTC log-posteriors (frames, vocabulary), or by the tokens' `times`."""
        tokens = [token for token in found.tokens if token != self.dictionary.end]
        ids = tokens if times is not None else [token for token in tokens if token]
        text = self.text(ids)
        confidence = math.exp(min(found.score, 0) / max(len(found.tokens), 1))
        if ctc is not None and ids and (frames := force_align(ctc, ids)) is not None:
            times = frames * seconds / len(ctc)
        timed = [] if times is None else timed_words(self.dictionary.decode(ids), times, text)
        words = tuple(word for word, _ in timed)
        return Segment(0, seconds, text, confidence, words=words, truncated=found.truncated)
