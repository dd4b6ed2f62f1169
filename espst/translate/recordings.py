"""Decode the speech segments of many recordings with an engine, a few minutes at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from tqdm import tqdm

from espst.annotations.result import Result
from espst.annotations.segments import Segment, Word
from espst.audio.recordings import Recording
from espst.audio.segmentation import DurationPrior
from espst.translate.sources import Clip, Segmentation

# Ten minutes at 16 kHz: enough for batches of like lengths, in 40 MB.
_SAMPLES_AT_ONCE = 10_000_000


class Engine(Protocol):
    """A model that decodes clips. A `task` is "translate" or "transcribe"."""

    duration_prior: DurationPrior

    def prepare(self, task: str, name: object) -> None:
        """Raise InputError if the model, called `name` in messages, cannot do the task."""

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        """Yield each clip's index and its decoded segment, in any order."""


def decode_recordings(
    engine: Engine, segmentations: Sequence[Segmentation], task: str, progress: bool
) -> Iterator[Result]:
    """Yield each recording's result in turn. A window may hold the clips of several."""
    total, windows = sum(len(own.spans) for own in segmentations), _windows(segmentations)
    style: dict[str, Any] = {"unit": "segment", "leave": False, "smoothing": 0}
    decoded: list[Segment | None] = []
    with tqdm(desc=task, total=total, disable=None if progress else True, **style) as bar:
        for segmentation in segmentations:
            while len(decoded) < len(segmentation.spans):
                decoded += _decode_clips(engine, next(windows), task, bar.update)
            own, decoded = decoded[: len(segmentation.spans)], decoded[len(segmentation.spans) :]
            seconds = round(segmentation.seconds, 3)
            yield Result(segmentation.source.path, seconds, tuple(filter(None, own)))


def _windows(segmentations: Sequence[Segmentation]) -> Iterator[list[Clip]]:
    window, size = [], 0
    for clip in (
        clip
        for segmentation in segmentations
        if segmentation.spans
        for clip in segmentation.clips()
    ):
        window.append(clip)
        if (size := size + len(clip.recording.samples)) >= _SAMPLES_AT_ONCE:
            yield window
            window, size = [], 0
    if window:
        yield window


def _decode_clips(
    engine: Engine, clips: Sequence[Clip], task: str, advance: Callable[[], object]
) -> list[Segment | None]:
    segments: list[Segment | None] = [None] * len(clips)
    for index, segment in engine([clip.recording for clip in clips], task):
        clip = clips[index]
        # Decoders hallucinate on noise, so drop a faint or brief clip if CTC finds no words in it.
        if segment.text and not (clip.maybe_noise and segment.transcript == ""):
            segments[index] = _on_timeline(segment, clip.offset, clip.start, clip.end)
        advance()
    return segments


def _on_timeline(segment: Segment, offset: float, start: float, end: float) -> Segment:
    """Shift a clip's times by `offset` into the recording, and clamp them to its speech."""

    def moved(time: float) -> float:
        return round(min(max(offset + time, start), end), 3)

    words = tuple(Word(moved(word.start), moved(word.end), word.text) for word in segment.words)
    confidence = round(segment.confidence, 4)
    times = round(start, 3), round(end, 3)
    return Segment(*times, segment.text, confidence, segment.transcript, words)
