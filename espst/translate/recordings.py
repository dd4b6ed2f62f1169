"""Decode the speech segments of many recordings with an engine, a few minutes at a time."""

import logging
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from tqdm import tqdm

from espst.annotations.result import Result
from espst.annotations.segments import Segment, Word
from espst.base.errors import first_few
from espst.translate.clips import Clip, Cut, GivenSegment, Segmentation
from espst.translate.engine import Engine
from espst.translate.word_times import fitted

logger = logging.getLogger(__name__)

# Ten minutes at 16 kHz: enough for batches of like lengths, in 40 MB.
_SAMPLES_AT_ONCE = 10_000_000
_CUT = " [\u2026]"  # ends a truncated text, so that every format shows it


def decode_recordings(
    engine: Engine, segmentations: Sequence[Segmentation], task: str, progress: bool
) -> Iterator[Result]:
    """Yield each recording's result in turn. A window may hold the clips of several."""
    total = sum(len(own.cuts) for own in segmentations)
    pending = windows(engine, segmentations, task)
    style: dict[str, Any] = {"unit": "segment", "leave": False, "smoothing": 0}
    decoded: list[Segment | None] = []
    with tqdm(desc=task, total=total, disable=None if progress else True, **style) as bar:
        for segmentation in segmentations:
            while len(decoded) < len(segmentation.cuts):
                decoded += chain(*decode_clips(engine, next(pending), task, bar.update))
            own, decoded = decoded[: len(segmentation.cuts)], decoded[len(segmentation.cuts) :]
            yield result_of(engine, segmentation, own, task)


def result_of(
    engine: Engine, segmentation: Segmentation, decoded: Sequence[Segment | None], task: str
) -> Result:
    """Put together what `decode_clips` gave for each of a recording's cuts."""
    segments = _segments(segmentation, decoded)
    if engine.memory:
        segments = tuple(map(engine.memory.with_nearest, segments))
    return Result(segmentation.source.path, round(segmentation.seconds, 3), segments, task)


def _segments(segmentation: Segmentation, decoded: Sequence[Segment | None]) -> tuple[Segment, ...]:
    """Each of the user's own segments gets one, in their order, even if it has no text."""
    if segmentation.given is None:
        _report(segmentation, found := [segment for segment in decoded if segment])
        return tuple(segment for segment in found if segment.text)
    parts = defaultdict[int, list[Segment]](list)
    for cut, segment in zip(segmentation.cuts, decoded, strict=True):
        parts[cut.given] += [segment] if segment else []
    return tuple(joined(own, parts[index]) for index, own in enumerate(segmentation.given))


def joined(given: GivenSegment, parts: Sequence[Segment]) -> Segment:
    transcripts = [part.transcript for part in parts if part.transcript is not None]
    return Segment(
        start=round(given.start, 6),
        end=round(given.end or 0, 6),
        text=" ".join(part.text for part in parts if part.text),
        confidence=round(statistics.fmean([part.confidence for part in parts] or [0]), 4),
        transcript=" ".join(filter(None, transcripts)) if transcripts else None,
        words=tuple(word for part in parts for word in part.words),
        truncated=any(part.truncated for part in parts),
        speaker=given.speaker or None,
    )


def _report(segmentation: Segmentation, segments: Sequence[Segment]) -> None:
    """Say where speech has no text, or only a part of it."""
    name = segmentation.source.name
    if not segmentation.cuts:
        logger.info("%s: no speech was heard; for song or whistling, try --vad energy", name)
    elif not any(segment.text for segment in segments):
        logger.warning("%s: the model gave no text for any of the sound; check its training", name)
    elif empty := [f"{own.start:.1f} s" for own in segments if not own.text]:
        logger.warning("%s: the model gave no text for the sound at %s", name, first_few(empty))
    if cut := [f"{own.start:.1f} s" for own in segments if own.truncated]:
        logger.warning("%s: the model did not finish its text at %s", name, first_few(cut))


def windows(
    engine: Engine, segmentations: Sequence[Segmentation], task: str
) -> Iterator[list[Clip]]:
    window, size = [], 0
    for clip in (clip for own in segmentations if own.cuts for clip in engine.clips_of(own, task)):
        window.append(clip)
        if (size := size + len(clip.recording.samples)) >= _SAMPLES_AT_ONCE:
            yield window
            window, size = [], 0
    if window:
        yield window


def decode_clips(
    engine: Engine,
    clips: Sequence[Clip],
    task: str,
    advance: Callable[[int], object] = lambda _: None,
) -> list[list[Segment | None]]:
    """Return for each clip the segments of its cuts. `advance` is told how many more are done."""
    found: list[list[Segment | None]] = [[] for _ in clips]
    for index, segments in engine(clips, task):
        for clip, segment in zip(clips[index].parts or [clips[index]], segments, strict=True):
            # Decoders hallucinate on noise, so drop a faint or brief clip if CTC finds no words.
            is_noise = clip.cut.maybe_noise and "" in (segment.text, segment.transcript)
            found[index].append(None if is_noise else _on_timeline(segment, clip.cut))
        advance(len(segments))
    return found


def _on_timeline(segment: Segment, cut: Cut) -> Segment:
    """Shift a clip's times into the recording, and keep them within its speech."""
    moved = [Word(cut.first + own.start, cut.first + own.end, own.text) for own in segment.words]
    words = fitted(moved, cut.start, cut.end)
    return marking_truncation(
        replace(segment, start=round(cut.start, 3), end=round(cut.end, 3), words=words)
    )


def marking_truncation(segment: Segment) -> Segment:
    truncated = segment.truncated and bool(segment.text)
    text, confidence = segment.text + _CUT * truncated, round(segment.confidence, 4)
    return replace(segment, text=text, confidence=confidence, truncated=truncated)
