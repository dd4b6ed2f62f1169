"""Decode sound while it arrives, with an offline model, by local agreement (Liu et al., 2020).

The speech since the last pause is decoded again at every step. The words that two steps in a row
agree on are committed, and every later search is forced to start with them.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from espst.audio.energy_vad import FRAME, frame_powers
from espst.audio.recordings import Recording
from espst.audio.segmentation import LONGEST
from espst.audio.sound import FULL_SCALE, Samples
from espst.audio.vad import detect_speech
from espst.base.errors import InputError
from espst.text.normalise import is_unspaced
from espst.translate.detokeniser import Detokeniser
from espst.translate.engine import Engine
from espst.translate.sources import array_source

STEP = 0.5  # seconds

_STEPS = 0.1, 10.0
_MARGIN = 0.6  # seconds of sound that are kept before speech
_LATELY = 0.6  # seconds
# The pause that ends an utterance of the usual length. A longer one ends at a shorter pause.
_PAUSE, _PAUSES = 0.7, (0.15, 1.2)


@dataclass(frozen=True)
class Update:
    """What a stream has to say, after `seconds` of sound in all.

    Attributes:
        committed: the text to append to that of all earlier updates. It is never taken back, and
            has its own spaces, with a line break after each utterance.
        tentative: what seems to follow it. It replaces the last update's.
    """

    committed: str
    tentative: str
    seconds: float


class LocalAgreement:
    """Holds the words that are committed of one utterance."""

    def __init__(self, detokeniser: Detokeniser) -> None:
        self._detokeniser, self._previous, self._said = detokeniser, list[int](), ""
        self.prefix: list[int] = []
        self.tentative = ""

    def update(self, tokens: list[int]) -> str:
        """Take a hypothesis that starts with `prefix`, and return the text that it commits.

        A last word never counts, since a model ends its sentence wherever the sound ends.
        """
        starts, previous, said = self._detokeniser.word_starts, self._previous, self._said
        pairs = zip(tokens[:-1], previous[:-1], strict=False)
        agreed = len([*itertools.takewhile(lambda own: own[0] == own[1], pairs)])
        whole, self._previous = self._detokeniser.text(tokens), tokens
        for end in range(agreed, len(self.prefix), -1):
            if starts[tokens[end]] and starts[previous[end]]:
                text = self._detokeniser.text(tokens[:end])
                if text.startswith(said) and _is_whole_words(text, whole):
                    self.prefix, self._said = tokens[:end], text
                    break
        self.tentative = whole[len(self._said) :]
        return self._said[len(said) :]

    def rest(self, tokens: list[int]) -> str:
        """Return all that the final hypothesis adds."""
        whole = self._detokeniser.text(tokens)
        return whole[len(self._said) :] + "\n" * bool(whole)


def _is_whole_words(start: str, whole: str) -> bool:
    """Detokenising may join tokens that a space had parted."""
    following = whole[len(start) : len(start) + 1]
    return whole.startswith(start) and (following == " " or is_unspaced([following]))


class Stream:
    """One source of live sound, as `SpeechModel.stream` returns it. It keeps only one utterance."""

    def __init__(self, engine: Engine, task: str, sample_rate: float, step: float) -> None:
        array_source([], sample_rate)  # which checks the rate
        if not _STEPS[0] <= step <= _STEPS[1]:
            raise InputError(f"step is {step}; give from {_STEPS[0]} to {_STEPS[1]} seconds")
        self._engine, self._task, self._rate = engine, task, round(sample_rate)
        self._step, self._count = round(step * sample_rate), 0
        self._longest = min(engine.segmenter.longest, LONGEST) - step
        self._waiting = self._sound = np.zeros(0, np.float32)
        self._start_utterance()

    def _start_utterance(self) -> None:
        self._agreement = LocalAgreement(self._engine.builder.detokeniser(self._task))
        self._has_speech = False

    def feed(self, samples: Any, last: bool = False) -> Update:
        """Take the next samples, as `translate` takes an array. After the `last`, all is committed.

        A chunk of several steps is decoded only at its pauses and at its end, so a caller that has
        fallen behind catches up by giving all that it has.
        """
        sound = np.concatenate([self._waiting, *self._mono(samples)])
        self._count += len(sound) - len(self._waiting)
        ready = len(sound) if last else len(sound) // self._step * self._step
        committed, self._waiting = "", sound[ready:].copy()
        for start in range(0, ready, self._step):
            self._sound = np.r_[self._sound, sound[start : start + self._step]]
            committed += self._ended_utterances(False)
        if last:
            committed += self._ended_utterances(True)
        elif ready and self._has_speech:
            committed += self._agreement.update(self._decode(self._sound))
        return Update(committed, self._agreement.tentative, self._count / self._rate)

    def finish(self) -> Update:
        return self.feed([], last=True)

    def _mono(self, samples: Any) -> list[Samples]:
        with array_source(samples, self._rate).open(False) as sound:
            blocks = [block * np.float32(FULL_SCALE) for block in sound.mono(-1)]
        if not all(np.isfinite(block).all() for block in blocks):
            raise InputError("the chunk has NaN or infinite samples; give floats from -1 to 1")
        return blocks

    def _ended_utterances(self, last: bool) -> str:
        """Take each utterance that is over out of the sound, and return the rest of its text."""
        text = ""
        while len(self._sound) and (end := self._end(self._speech(), last)):
            clip, self._sound = np.split(self._sound, [math.ceil(end * self._rate)])
            text += self._agreement.rest(self._decode(clip))
            self._start_utterance()
        return text

    def _speech(self) -> list[tuple[float, float]]:
        """Return its stretches in seconds. Drop the silence before a new utterance."""
        vad, seconds = self._engine.segmenter.vad, len(self._sound) / self._rate
        found = detect_speech([self._sound / np.float32(FULL_SCALE)], self._rate, vad).regions
        skipped = (
            0 if self._has_speech else max((found[0][0] * FRAME if found else seconds) - _MARGIN, 0)
        )
        self._sound = self._sound[int(skipped * self._rate) :]
        self._has_speech = self._has_speech or bool(found)
        return [(start * FRAME - skipped, end * FRAME - skipped) for start, end in found]

    def _end(self, speech: list[tuple[float, float]], last: bool) -> float | None:
        """Return where the utterance ends with its margin, if it has ended."""
        seconds, typical = len(self._sound) / self._rate, self._engine.segmenter.prior.typical
        if not speech:  # what passed for speech may have turned out to be none
            return seconds if self._has_speech else None
        for (_, end), (following, _) in itertools.pairwise([*speech, (seconds, 0.0)]):
            # An earlier pause may only now seem long enough, and words after it may be committed.
            is_recent = following >= seconds - 2 * self._step / self._rate - _PAUSES[0]
            if is_recent and following - end >= np.clip(_PAUSE * typical / end, *_PAUSES):
                return end + min(_MARGIN, (following - end) / 2)
        if last:
            return min(speech[-1][1] + _MARGIN, seconds)
        return self._quietest_lately() if seconds >= self._longest else None

    def _quietest_lately(self) -> float:
        """Return a time between words, if there is one, that no committed word lies after."""
        power = frame_powers([self._sound[-round(_LATELY * self._rate) :]], self._rate)
        return len(self._sound) / self._rate - _LATELY + (int(power.argmin()) + 0.5) * FRAME

    def _decode(self, sound: Samples) -> list[int]:
        clip = Recording(sound, self._rate)
        return self._engine.continuation(clip, self._task, self._agreement.prefix)
