"""The result of translating or transcribing one recording."""

from dataclasses import dataclass

from espst.annotations import subtitles
from espst.annotations.segments import Segment


@dataclass(frozen=True)
class Result:
    """A recording's segments (none if silent) and duration in seconds. An array has no `path`."""

    path: str | None
    duration: float
    segments: tuple[Segment, ...]

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)

    def srt(self) -> str:
        return subtitles.render("srt", self.segments, self.duration)

    def vtt(self) -> str:
        return subtitles.render("vtt", self.segments, self.duration)
