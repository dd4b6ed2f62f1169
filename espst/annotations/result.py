"""The result of translating, transcribing or aligning one recording."""

from dataclasses import dataclass, field

from espst.annotations import subtitles
from espst.annotations.alignment import AlignedLine
from espst.annotations.segments import Segment
from espst.annotations.tiers import TierFile


@dataclass(frozen=True)
class Result:
    """A recording's segments (none if silent) and duration in seconds. An array has no `path`.

    Attributes:
        task: translate, transcribe or align.
        annotations: the ELAN file or TextGrid that gave the segments, if one did.
        lines: for an alignment, every line of the text. `segments` has those that were found.
    """

    path: str | None
    duration: float
    segments: tuple[Segment, ...]
    task: str = field(default="translate", repr=False)
    annotations: TierFile | None = field(default=None, repr=False, compare=False)
    lines: tuple[AlignedLine, ...] = field(default=(), repr=False)

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.text)

    def srt(self) -> str:
        return subtitles.render("srt", self.segments, self.duration)

    def vtt(self) -> str:
        return subtitles.render("vtt", self.segments, self.duration)
