"""Pass the speech of many recordings through an engine, a few minutes of it at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from espst.audio.recordings import Recording
from espst.audio.segmentation import Lengths
from espst.pipeline.result import Result
from espst.pipeline.segments import Segment, placed
from espst.pipeline.sources import Clip, Survey

# Ten minutes at 16 kHz: enough for batches of like lengths, in 40 MB.
_SAMPLES_AT_ONCE = 10_000_000


class Engine(Protocol):
    """A task is "translate" or "transcribe"."""

    lengths: Lengths

    def prepare(self, task: str, name: object) -> None:
        """Refuse a task that the model, which messages call `name`, cannot do."""

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        """Yield each clip's index and what is said in it, in any order."""


def listen(
    engine: Engine,
    surveys: Sequence[Survey],
    task: str,
    advance: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """Yield each recording's result in turn. `advance` is called for each clip that is done."""
    heard = (s for window in _windows(surveys) for s in _segments(engine, window, task, advance))
    for survey in surveys:
        segments = filter(None, [next(heard) for _ in survey.spans])
        yield Result(survey.source.path, round(survey.seconds, 3), tuple(segments))


def _windows(surveys: Sequence[Survey]) -> Iterator[list[Clip]]:
    window, size = [], 0
    for clip in (clip for survey in surveys if survey.spans for clip in survey.clips()):
        window.append(clip)
        if (size := size + len(clip.recording.samples)) >= _SAMPLES_AT_ONCE:
            yield window
            window, size = [], 0
    if window:
        yield window


def _segments(
    engine: Engine, clips: Sequence[Clip], task: str, advance: Callable[[], object] | None
) -> list[Segment | None]:
    segments: list[Segment | None] = [None] * len(clips)
    for index, heard in engine([clip.recording for clip in clips], task):
        clip = clips[index]
        # A decoder translates any noise into something, but CTC can hear nothing in it.
        if heard.text and not (clip.doubtful and heard.transcript == ""):
            segments[index] = placed(heard, clip.offset, clip.start, clip.end)
        if advance:
            advance()
    return segments
