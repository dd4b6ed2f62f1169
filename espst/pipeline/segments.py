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


def placed(heard: Segment, offset: float, start: float, end: float) -> Segment:
    """Move a clip's segment, whose times count from `offset`, onto the speech in the recording."""

    def moved(time: float) -> float:
        return round(min(max(offset + time, start), end), 3)

    words = tuple(Word(moved(word.start), moved(word.end), word.text) for word in heard.words)
    confidence = round(heard.confidence, 4)
    return Segment(round(start, 3), round(end, 3), heard.text, confidence, heard.transcript, words)
