"""What was said, and when. Times are seconds from the start of the recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Segment:
    """The speech between two cuts.

    Attributes:
        confidence: the geometric mean of its tokens' probabilities.
        transcript: of a translation, what the model's CTC heard, if it has one for that.
        words: those of `transcript`, or if that is None, of `text`. They take CTC.
    """

    start: float
    end: float
    text: str
    confidence: float
    transcript: str | None = None
    words: tuple[Word, ...] = ()
