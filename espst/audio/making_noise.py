"""Make sets of noise for training, validation and testing, which share no samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from espst.audio.preprocess import Waveform
from espst.kaldi.matrices import Matrix

SHARES = {"train": (0, 0.8), "valid": (0.8, 0.9), "test": (0.9, 1)}

_COUNT, _SIZE = 50, 20 * Waveform.fs  # recordings of each kind in all, and their samples
_TALKERS = 4, 8
_LOWEST = 80  # Hz; energy below the voice would make the ratio mean nothing


def share(items: Sequence[Matrix] | Matrix, name: str) -> slice:
    first, last = (round(bound * len(items)) for bound in SHARES[name])
    return slice(first, last)


def synthetic(speech: Sequence[Matrix], name: str, seed: int) -> Iterator[tuple[str, Matrix]]:
    """Yield one set's recordings by name. Its babble is made of its own share of `speech`."""
    rng = np.random.default_rng([seed, list(SHARES).index(name)])
    shuffled = [speech[i] for i in np.random.default_rng(seed).permutation(len(speech))]
    voices = shuffled[share(shuffled, name)]
    for number in range(round(_COUNT * np.ptp(SHARES[name]))):
        kinds = {"babble": _babble(voices, rng), "coloured": _coloured(rng)}
        kinds["modulated"] = _coloured(rng) * _swell(rng)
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
    """Its power falls with the frequency, by any slope from white noise's to brown's."""
    frequencies = np.fft.rfftfreq(_SIZE, 1 / Waveform.fs)
    gains = (frequencies >= _LOWEST) * np.maximum(frequencies, 1) ** -rng.uniform(0, 1)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=_SIZE)) * gains)


def _swell(rng: np.random.Generator) -> Matrix:
    """It rises and falls up to 8 times a second, as speech does."""
    phases = 2 * np.pi * rng.uniform(0.5, 8) * np.arange(_SIZE) / Waveform.fs
    return 1 + rng.uniform(0.5, 1) * np.sin(phases)
