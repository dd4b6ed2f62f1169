"""Timed words and segments. Times are in seconds from the start of the recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Segment:
    """The decoded text of one stretch of speech.

    Attributes:
        confidence: the geometric mean of its tokens' probabilities.
        transcript: for a translation, the source-language CTC transcript, if the model gives one.
        words: the timed words of `transcript`, or else of `text`; only CTC and Whisper give them.
        truncated: the model had not finished at the cap on the length, so `text` is cut short.
        speaker: as named by the tier or the table that gave the segment, if one did.
        nearest: the pair of a small corpus that is most like it, as `transcript = translation`.
    """

    start: float
    end: float
    text: str
    confidence: float
    transcript: str | None = None
    words: tuple[Word, ...] = ()
    truncated: bool = False
    speaker: str | None = None
    nearest: str | None = None
