"""Detokenise hypotheses into readable text, and time their words by CTC forced alignment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from espst.annotations.segments import Segment, Word
from espst.kaldi.matrices import Matrix
from espst.search.hypotheses import Hypothesis
from espst.text import moses
from espst.text.dictionary import SPACE, WORD_START, Dictionary
from espst.text.normalise import is_wide

_LINGER = 0.3  # seconds by which a word may outlast its last CTC spike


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
            words = timed_words(self.dictionary.decode(ids), frames * seconds / len(ctc), text)
        return Segment(0, seconds, text, confidence, words=words, truncated=found.truncated)


def force_align(log_probs: Matrix, tokens: Sequence[int]) -> NDArray[np.intp] | None:
    """Return each token's start and exclusive end frame (tokens, 2); None if they cannot fit.

    This is the Viterbi path of the tokens through CTC log-posteriors (frames, vocabulary).
    """
    labels = np.zeros(2 * len(tokens) + 1, np.intp)
    labels[1::2] = tokens
    skipping = np.where((labels != np.roll(labels, 2)) & (labels > 0), 0, -np.inf)
    scores = np.full(len(labels) + 2, -np.inf)  # two states of padding come first
    scores[2], steps = 0, []
    for frame in log_probs[:, labels]:
        choices = np.stack([scores[2:], scores[1:-1], scores[:-2] + skipping])
        steps.append(choices.argmax(axis=0))
        scores[2:] = choices.max(axis=0) + frame
    if scores[-2:].max() == -np.inf:
        return None
    path = [len(labels) - 2 + int(scores[-2:].argmax())]
    for step in steps[:0:-1]:
        path.append(path[-1] - step[path[-1]])
    states = np.arange(1, len(labels), 2)
    return np.stack([np.searchsorted(path[::-1], states, side) for side in ("left", "right")], 1)


def timed_words(tokens: Sequence[str], times: Matrix, text: str) -> tuple[Word, ...]:
    """Time the words of `text`, given the tokens that make it up and their times (tokens, 2)."""
    words: list[Word] = []
    done = 0
    for token, (start, end) in zip(tokens, times.tolist(), strict=True):
        at = len(text) - len(text[done:].lstrip())
        piece = "" if token == SPACE else token.replace(WORD_START, "")
        piece = piece if text.startswith(piece, at) else moses.unescape(piece)
        if not (piece and text.startswith(piece, at)):
            continue
        if words and at == done and not is_wide(piece[0]):
            words[-1] = Word(words[-1].start, end, words[-1].text + piece)
        else:
            words.append(Word(start, end, piece))
        done = at + len(piece)
    nexts = [*(word.start for word in words[1:]), np.inf]
    pairs = zip(words, nexts, strict=False)
    return tuple(Word(word.start, min(word.end + _LINGER, then), word.text) for word, then in pairs)
