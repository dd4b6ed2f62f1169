"""Stream a recording in two passes: one to find or check its segments, and one to cut them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from espst.audio.energy_vad import decibels, frame_size
from espst.audio.recordings import MAX_OVERSHOOT, Recording
from espst.audio.segmentation import DurationPrior, Span, find_spans, spans_within
from espst.audio.sound import Samples, gain
from espst.audio.vad import Activity, detect_speech
from espst.base.errors import InputError
from espst.translate.sources import Source

_FAINT, _BRIEF = -35.0, 30  # dB, and frames


class Segmenter(NamedTuple):
    """How to cut recordings for a model. It takes a clip of up to `longest` seconds whole."""

    prior: DurationPrior
    vad: str
    longest: float


class GivenSegment(NamedTuple):
    """One that the user has marked, at the place `where` in a file. `end` may be None."""

    start: float
    end: float | None
    speaker: str
    where: str


class Cut(NamedTuple):
    """Speech from `start` to `end`, with its margins from `first` to `last`, in seconds.

    Attributes:
        maybe_noise: it is so faint or brief that it may not be speech.
        given: the index of the user's segment that it is, or is a part of.
    """

    first: float
    start: float
    end: float
    last: float
    maybe_noise: bool = False
    given: int = -1


class Clip(NamedTuple):
    """The sound of a cut.

    Attributes:
        language: the token for that of its whole recording, if Whisper has decided one.
        parts: the clips that it was merged from, if it is a chunk.
    """

    recording: Recording
    cut: Cut
    language: int | None = None
    parts: tuple["Clip", ...] = ()

    @classmethod
    def whole(cls, recording: Recording) -> "Clip":
        return cls(recording, Cut(0, 0, recording.seconds, recording.seconds))


class _Measurer:
    def __init__(self, name: str) -> None:
        self._name, self.count, self.peak = name, 0, 0.0

    def __call__(self, block: Samples) -> Samples:
        if not np.isfinite(block).all():
            raise InputError(f"{self._name} has NaN or infinite samples; write it again")
        self.count += len(block)
        self.peak = max(self.peak, float(np.abs(block).max(initial=0)))
        return block


@dataclass(frozen=True)
class Segmentation:
    """The cuts of a recording, in order; `clips` reads their audio.

    Attributes:
        given: the user's segments with their ends, or None if VAD found the speech.
        speech: the start and end of each region of speech, in seconds.
    """

    source: Source
    seconds: float
    cuts: Sequence[Cut]
    given: Sequence[GivenSegment] | None
    speech: Sequence[tuple[float, float]]
    _gain: int

    @classmethod
    def of(
        cls, source: Source, segmenter: Segmenter, given: Sequence[GivenSegment] | None = None
    ) -> "Segmentation":
        measure = _Measurer(source.name)
        with source.open(False) as sound:
            vad = segmenter.vad if given is None else "energy"
            activity = detect_speech(map(measure, sound.mono(-1)), sound.rate, vad)
        seconds, frame = measure.count / sound.rate, frame_size(sound.rate) / sound.rate
        if given is None:
            cuts = _found(activity, find_spans(activity, segmenter.prior), frame)
        else:
            given = [checked(own, source.name, seconds) for own in given]
            cuts = sorted(_given(given, activity, segmenter, frame, seconds))
        speech = [(start * frame, end * frame) for start, end in activity.regions]
        return cls(source, seconds, cuts, given, speech, gain(measure.peak))

    def clips(self) -> Iterator[Clip]:
        with self.source.open(True) as sound:
            blocks = sound.mono(-1)
            held, position = np.zeros(0, np.float32), 0  # the samples in hand, and where they start
            for cut in self.cuts:
                first, last = (round(time * sound.rate) for time in (cut.first, cut.last))
                while position + len(held) < last:
                    passed = min(first - position, len(held))
                    held, position = np.r_[held[passed:], self._next(blocks)], position + passed
                samples = held[first - position : last - position] * self._gain
                yield Clip(Recording(samples, sound.rate), cut)

    def _next(self, blocks: Iterator[Samples]) -> Samples:
        if (block := next(blocks, None)) is None:
            raise InputError(f"{self.source.name} changed while it was read; try again")
        return block


def _found(activity: Activity, spans: Sequence[Span], frame: float) -> list[Cut]:
    levels = decibels(activity.power)

    def cut(span: Span) -> Cut:
        first, start, end, last = (own * frame for own in span)
        is_weak = span.end - span.start < _BRIEF or levels[span.start : span.end].max() < _FAINT
        return Cut(first, start, end, last, bool(is_weak))

    return list(map(cut, spans))


def checked(segment: GivenSegment, name: str, seconds: float) -> GivenSegment:
    end = seconds if segment.end is None else segment.end
    if end > seconds + MAX_OVERSHOOT or segment.start > seconds:
        raise InputError(
            f"{segment.where}: it ends at {max(end, segment.start):g} s, but {name} lasts "
            f"{seconds:.2f} s; correct the times, or give the right recording"
        )
    return segment._replace(start=max(segment.start, 0.0), end=end)


def _given(
    given: Sequence[GivenSegment],
    activity: Activity,
    segmenter: Segmenter,
    frame: float,
    seconds: float,
) -> Iterator[Cut]:
    """A segment that is too long for the model is decoded in parts."""
    for index, (start, end, *_) in enumerate(given):
        end = max(min(end or 0.0, seconds), start)
        if end - start <= segmenter.longest:
            yield Cut(start, start, end, end, given=index)
        else:
            spans = spans_within(activity, segmenter.prior, int(start / frame), int(end / frame))
            yield from (cut._replace(given=index) for cut in _found(activity, spans, frame))
