"""A document's sound, as a mono WAV file, in which any browser can seek exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from espst.audio.sound import BLOCK, FULL_SCALE, Sound, gain
from espst.base.errors import InputError
from espst.translate.sources import Source

PEAKS_A_SECOND = 100


def open_for_writing(path: Path, rate: int) -> soundfile.SoundFile:
    return soundfile.SoundFile(path, "w", rate, 1, "PCM_16", format="WAV")


def write_sound(source: Source, path: Path) -> None:
    peak = 0.0
    with source.open(False) as sound, open_for_writing(path, sound.rate) as file:
        for block in sound.mono(-1):
            if not np.isfinite(block).all():
                raise InputError(f"{source.name} has NaN or infinite samples; write it again")
            peak = max(peak, float(np.abs(block).max(initial=0)))
            file.write((block * gain(peak)).round().clip(-FULL_SCALE, FULL_SCALE - 1).astype("i2"))
        if not file.frames:
            raise InputError(f"{source.name} has no sound; give a recording")


def seconds_in(path: Path) -> float:
    return float(soundfile.info(path).duration)


def stretch_of(path: Path, name: str, start: int = 0, end: int | None = None) -> Source:
    """Return the sound between two whole seconds, at which its frames fall as in all of it."""

    @contextmanager
    def opened(_: bool) -> Iterator[Sound]:
        with soundfile.SoundFile(path) as file:
            file.seek(first := min(start * file.samplerate, file.frames))
            count = min(end * file.samplerate if end else file.frames, file.frames) - first
            blocks = file.blocks(BLOCK, frames=count, dtype="float32", always_2d=True)
            yield Sound(file.samplerate, 1, blocks)

    return Source(name, opened)


def peaks_of(path: Path) -> bytes:
    """Return the height of the waveform in each hundredth of a second, from 0 to 255."""
    with soundfile.SoundFile(path) as file:
        edges = np.arange(60 * PEAKS_A_SECOND) * file.samplerate // PEAKS_A_SECOND
        minutes = file.blocks(60 * file.samplerate, dtype="float32")
        parts = [np.maximum.reduceat(abs(own), edges[edges < len(own)]) for own in minutes]
    peaks = np.concatenate([*parts, [0]])
    loud = max(float(np.percentile(peaks, 99.9)), 1e-3)  # one knock must not flatten the rest
    return bytes((255 * peaks / loud).clip(max=255).astype(np.uint8))
