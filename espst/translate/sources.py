"""Stream audio from files or arrays in two passes: one to segment it, and one to cut the clips."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
import torch

from espst.audio.recordings import Recording, open_file
from espst.audio.segmentation import DurationPrior, Span, find_spans
from espst.audio.sound import BLOCK, FULL_SCALE, RATES, Samples, Sound, gain, open_sound
from espst.audio.vad import decibels, frame_powers, frame_size
from espst.base.errors import InputError
from espst.base.writing import is_stream

_FAINT, _BRIEF = -35.0, 30  # dB, and frames
_MOST_CHANNELS = 64


class Source(NamedTuple):
    """Audio that can be opened more than once. `path` is None for an array.

    Attributes:
        open: takes whether the audio has been read before.
    """

    path: str | None
    open: Callable[[bool], AbstractContextManager[Sound]]

    @property
    def name(self) -> str:
        return self.path or "the array"


def file_source(path: str | os.PathLike[str], copies: ExitStack, track: int | None) -> Source:
    """A pipe can be read only once, so it is copied to a file that lasts as long as `copies`."""
    name, copy = os.fspath(path), None
    if is_stream(Path(name)):
        copy = cast(BinaryIO, copies.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        with open_file(Path(name)) as pipe:
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def opened(again: bool) -> Iterator[Sound]:
        with nullcontext(copy) if copy else open_file(Path(name)) as file:
            if not file.seek(0, os.SEEK_END):
                raise InputError(f"{name} is empty; give a recording")
            with open_sound(file, name, track=track, again=again) as sound:
                yield sound

    return Source(name, opened)


def array_source(array: Any, rate: Any) -> Source:
    """Take samples (time,), (time, channels) or (channels, time): floats to 1, or integers."""
    if isinstance(array, torch.Tensor):
        array = array.detach().to("cpu", torch.float32 if array.is_floating_point() else None)
    if not isinstance(array, np.ndarray | torch.Tensor | list):
        raise InputError(f"expected a path or an array of samples, not {type(array).__name__}")
    samples = np.asarray(array)
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.ndim != 2 or samples.dtype.kind not in "fi" or min(samples.shape) > _MOST_CHANNELS:
        raise InputError(
            f"expected a path, or samples (time,) or (time, channels), not {samples.dtype} of "
            f"shape {samples.shape}; give several recordings as a list"
        )
    if not (isinstance(rate, Real) and RATES[0] <= float(rate) <= RATES[-1]):
        raise InputError(f"sample_rate is {rate}; give it in Hz, such as 16000")
    samples = samples.T if 0 < len(samples) < samples.shape[1] else samples
    scale = 1.0
    if samples.dtype.kind == "i":  # wider integers often hold 16-bit values all the same
        wide = max(int(samples.max(initial=0)), -int(samples.min(initial=0))) > FULL_SCALE
        scale = 2.0**-31 if wide else 1 / FULL_SCALE

    def opened(_: bool) -> AbstractContextManager[Sound]:
        starts = range(0, len(samples), BLOCK)
        blocks = ((samples[s : s + BLOCK] * scale).astype(np.float32) for s in starts)
        return nullcontext(Sound(round(float(rate)), samples.shape[1], blocks))

    return Source(None, opened)


class Clip(NamedTuple):
    """A speech segment's audio with its margins. Times are seconds into the recording.

    Attributes:
        maybe_noise: the clip is so faint or brief that it may not be speech.
    """

    recording: Recording
    offset: float
    start: float
    end: float
    maybe_noise: bool


@dataclass(frozen=True)
class Segmentation:
    """The speech segments that VAD found in a recording; `clips` reads their audio."""

    source: Source
    seconds: float
    spans: Sequence[Span]
    _maybe_noise: Sequence[bool]
    _gain: int

    @classmethod
    def of(cls, source: Source, prior: DurationPrior) -> "Segmentation":
        count, peak = 0, 0.0

        def measured(blocks: Iterator[Samples]) -> Iterator[Samples]:
            nonlocal count, peak
            for block in blocks:
                if not np.isfinite(block).all():
                    raise InputError(f"{source.name} has NaN or infinite samples; write it again")
                count, peak = count + len(block), max(peak, float(np.abs(block).max(initial=0)))
                yield block

        with source.open(False) as sound:
            power = frame_powers(measured(sound.mono(-1)), sound.rate)
        power *= (gain(peak) / FULL_SCALE) ** 2
        spans, levels = find_spans(power, prior), decibels(power)
        peaks = ((span.end - span.start, levels[span.start : span.end].max()) for span in spans)
        maybe_noise = [frames < _BRIEF or peak < _FAINT for frames, peak in peaks]
        return cls(source, count / sound.rate, spans, maybe_noise, gain(peak))

    def clips(self) -> Iterator[Clip]:
        with self.source.open(True) as sound:
            size, blocks = frame_size(sound.rate), sound.mono(-1)
            rest, position = np.zeros(0, np.float32), 0  # the samples in hand, and where they start
            for span, maybe_noise in zip(self.spans, self._maybe_noise, strict=True):
                first, last, parts = span.first * size, span.last * size, []
                while position + len(rest) < last:
                    parts.append(rest[max(first - position, 0) :].copy())
                    position, rest = position + len(rest), self._next(blocks)
                parts.append(rest[max(first - position, 0) : last - position])
                recording = Recording(np.concatenate(parts) * self._gain, sound.rate)
                offset, start, end = (frame * size / sound.rate for frame in span[:3])
                yield Clip(recording, offset, start, end, maybe_noise)

    def _next(self, blocks: Iterator[Samples]) -> Samples:
        if (block := next(blocks, None)) is None:
            raise InputError(f"{self.source.name} changed while it was read; try again")
        return block
