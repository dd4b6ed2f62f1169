"""Decode the speech segments of many recordings with an engine, a few minutes at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from tqdm import tqdm

from espst.annotations.result import Result
from espst.annotations.segments import Segment, Word
from espst.audio.recordings import Recording
from espst.audio.segmentation import DurationPrior
from espst.base.errors import first_few
from espst.translate.sources import Clip, Segmentation

logger = logging.getLogger(__name__)

# Ten minutes at 16 kHz: enough for batches of like lengths, in 40 MB.
_SAMPLES_AT_ONCE = 10_000_000
_CUT = " [\u2026]"  # ends a truncated text, so that every format shows it


class Engine(Protocol):
    """A model that decodes clips. A `task` is "translate" or "transcribe"."""

    duration_prior: DurationPrior

    @property
    def target_language(self) -> str | None:
        """The language of its translations, if that is known."""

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
            found = [segment for segment in own if segment]
            _report(segmentation, found)
            yield Result(segmentation.source.path, seconds, tuple(s for s in found if s.text))


def _report(segmentation: Segmentation, segments: Sequence[Segment]) -> None:
    """Say where speech has no text, or only a part of it."""
    name = segmentation.source.name
    if not segmentation.spans:
        logger.info("%s: no speech was heard", name)
    elif not any(segment.text for segment in segments):
        logger.warning("%s: the model gave no text for any of the sound; check its training", name)
    elif empty := [f"{own.start:.1f} s" for own in segments if not own.text]:
        logger.warning("%s: the model gave no text for the sound at %s", name, first_few(empty))
    if cut := [f"{own.start:.1f} s" for own in segments if own.truncated]:
        logger.warning("%s: the model did not finish its text at %s", name, first_few(cut))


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
        if not (clip.maybe_noise and "" in (segment.text, segment.transcript)):
            segments[index] = _on_timeline(segment, clip.offset, clip.start, clip.end)
        advance()
    return segments


def _on_timeline(segment: Segment, offset: float, start: float, end: float) -> Segment:
    """Shift a clip's times by `offset` into the recording, and clamp them to its speech."""

    def moved(time: float) -> float:
        return round(min(max(offset + time, start), end), 3)

    words = tuple(Word(moved(word.start), moved(word.end), word.text) for word in segment.words)
    truncated = segment.truncated and bool(segment.text)
    return replace(
        segment,
        start=round(start, 3),
        end=round(end, 3),
        text=segment.text + _CUT * truncated,
        confidence=round(segment.confidence, 4),
        words=words,
        truncated=truncated,
    )
