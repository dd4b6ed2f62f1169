"""Read or synthesise noise, and mix it into speech at a random SNR."""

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
from espst.kaldi.matrices import Matrix
from espst.kaldi.tables import read_table

_TRIES = 20  # attempts to draw a noise excerpt that is not silent

SHARES = {"train": (0, 0.8), "valid": (0.8, 0.9), "test": (0.9, 1)}

_COUNT, _SIZE = 50, 20 * Waveform.fs  # recordings of each kind in all, and their samples
_TALKERS = 4, 8
_LOWEST = 80  # Hz; energy below the speech band would make the SNR meaningless


@dataclass(frozen=True, kw_only=True)
class NoiseOptions:
    """Mixing in noise"""

    noise: Path | None = option("a folder of noise recordings, or with a wav.scp", None, free=True)
    snr_low: float = option("the lowest signal-to-noise ratio, in dB", 0.0, low=-60, high=100)
    snr_high: float = option("the highest; ratios are drawn uniformly", 10.0, low=-60, high=100)

    def __post_init__(self) -> None:
        if self.snr_low > self.snr_high:
            raise InputError("snr-low is above snr-high; swap them")


@dataclass(frozen=True)
class Noises:
    """Noise recordings at 16 kHz with full scale 1, and the range of SNRs in dB."""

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
        """Add a uniformly drawn noise, looped if short. The SNR is over the whole utterance."""
        ratio = 10 ** (rng.uniform(*self.ratios) / 10)
        for _ in range(_TRIES):
            recording = self.recordings[int(rng.integers(len(self.recordings)))]
            start = rng.integers(len(recording))
            places = (start + np.arange(speech.size)) % len(recording)
            noise = recording[places].reshape(speech.shape)
            if energy := float(np.square(noise).sum()):
                return speech + math.sqrt(float(np.square(speech).sum()) / (ratio * energy)) * noise
        return speech


def _recordings(folder: Path) -> Iterator[tuple[object, Recording]]:
    if (table := folder / "wav.scp").is_file():
        return ((f"{table}: {k}", read_source(v)) for k, v in sorted(read_table(table).items()))
    paths = (p for p in sorted(folder.rglob("[!.]*")) if p.suffix.lower() in MEDIA_SUFFIXES)
    return ((path, read_file(path)) for path in paths)


def is_divided(folder: Path) -> bool:
    """Say whether the folder holds the noises of several sets, as `espst make_noise` writes it."""
    has_sets = (folder / "train").is_dir() and (folder / "test").is_dir()
    return has_sets and not (folder / "wav.scp").is_file()


def share(items: Sequence[Matrix] | Matrix, name: str) -> slice:
    first, last = (round(bound * len(items)) for bound in SHARES[name])
    return slice(first, last)


def synthetic_noises(
    speech: Sequence[Matrix], name: str, seed: int
) -> Iterator[tuple[str, Matrix]]:
    """Yield one split's noises by name. Its babble uses only that split's share of `speech`."""
    rng = np.random.default_rng([seed, list(SHARES).index(name)])
    shuffled = [speech[i] for i in np.random.default_rng(seed).permutation(len(speech))]
    voices = shuffled[share(shuffled, name)]
    for number in range(round(_COUNT * np.ptp(SHARES[name]))):
        kinds = {"babble": _babble(voices, rng), "coloured": _coloured(rng)}
        kinds["modulated"] = _coloured(rng) * _amplitude_modulation(rng)
        for kind, samples in kinds.items():
            yield f"{kind}{number:02}", 0.9 * samples / np.abs(samples).max()


def _babble(voices: Sequence[Matrix], rng: np.random.Generator) -> Matrix:
    babble = np.zeros(_SIZE)
    for _ in range(rng.integers(*_TALKERS, endpoint=True)):
        talk = np.zeros(0)
        while len(talk) < _SIZE:
            voice = voices[int(rng.integers(len(voices)))]
            talk = np.concatenate([talk, voice / voice.std()])
        babble += np.roll(talk, int(rng.integers(len(talk))))[:_SIZE]
    return babble


def _coloured(rng: np.random.Generator) -> Matrix:
    """Return coloured noise, with a random spectral slope between white and brown."""
    frequencies = np.fft.rfftfreq(_SIZE, 1 / Waveform.fs)
    gains = (frequencies >= _LOWEST) * np.maximum(frequencies, 1) ** -rng.uniform(0, 1)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=_SIZE)) * gains)


def _amplitude_modulation(rng: np.random.Generator) -> Matrix:
    """Return an envelope modulated at up to 8 Hz, like the syllable rate of speech."""
    phases = 2 * np.pi * rng.uniform(0.5, 8) * np.arange(_SIZE) / Waveform.fs
    return 1 + rng.uniform(0.5, 1) * np.sin(phases)
