"""A set of noises, and speech mixed with them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espst.audio.preprocess import Waveform
from espst.audio.recordings import Recording, read_file, read_source
from espst.audio.sound import MEDIA_SUFFIXES, Samples
from espst.base.errors import InputError
from espst.base.options import option
from espst.kaldi.tables import read_table

_TRIES = 20  # to find a stretch of a noise that is not silence


@dataclass(frozen=True, kw_only=True)
class NoiseOptions:
    """Mixing in noise"""

    noise: Path | None = option(
        "a folder of recordings of noise, or one with a wav.scp", None, free=True
    )
    snr_low: float = option("the lowest signal-to-noise ratio, in dB", 0.0, low=-60, high=100)
    snr_high: float = option(
        "the highest; each is drawn evenly between them", 10.0, low=-60, high=100
    )

    def __post_init__(self) -> None:
        if self.snr_low > self.snr_high:
            raise InputError("snr-low is above snr-high; swap them")


@dataclass(frozen=True)
class Noises:
    """Recordings at 16 kHz, whose full scale is 1, and the range of ratios in dB."""

    recordings: Sequence[Samples]
    ratios: tuple[float, float]

    @classmethod
    def read(cls, folder: Path, options: NoiseOptions) -> "Noises":
        recordings = []
        for name, recording in _recordings(folder):
            if not (recording.samples.any() and np.isfinite(recording.samples).all()):
                raise InputError(f"{name}: is silent, or has NaN samples; take it out of the noise")
            recordings.append(Waveform.samples_of(recording))
        if not recordings:
            raise InputError(f"{folder}: holds no recordings; give a folder of noise")
        return cls(recordings, (options.snr_low, options.snr_high))

    def added_to(self, speech: Samples, rng: np.random.Generator) -> Samples:
        """Each recording is as likely, and loops if need be. The ratio is over all the speech."""
        ratio = 10 ** (rng.uniform(*self.ratios) / 10)
        for _ in range(_TRIES):
            recording = self.recordings[int(rng.integers(len(self.recordings)))]
            start = rng.integers(len(recording))
            noise = recording[(start + np.arange(speech.size)) % len(recording)].reshape(
                speech.shape
            )
            if energy := float(np.square(noise).sum()):
                return speech + math.sqrt(float(np.square(speech).sum()) / (ratio * energy)) * noise
        return speech


def _recordings(folder: Path) -> Iterator[tuple[object, Recording]]:
    if (table := folder / "wav.scp").is_file():
        return ((f"{table}: {k}", read_source(v)) for k, v in sorted(read_table(table).items()))
    paths = (p for p in sorted(folder.rglob("[!.]*")) if p.suffix.lower() in MEDIA_SUFFIXES)
    return ((path, read_file(path)) for path in paths)
