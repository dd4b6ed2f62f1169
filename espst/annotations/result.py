"""All that was made of one recording."""

from dataclasses import dataclass

from espst.annotations import subtitles
from espst.annotations.segments import Segment


@dataclass(frozen=True)
class Result:
    """`path` is None for an array, and `duration` is in seconds. Silence has no segments."""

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
