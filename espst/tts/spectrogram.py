"""Linear spectrograms for TTS, as "levels": dB scaled so that the floor is 0 and full scale 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from espst.audio.extractors import Excerpt
from espst.audio.logmel import LogMel
from espst.audio.recordings import resample
from espst.audio.sound import FULL_SCALE, RATES, Samples
from espst.base.errors import InputError
from espst.base.formats import check_version
from espst.base.json_stream import read_json
from espst.base.options import Overrides, build, flatten
from espst.base.writing import write_json
from espst.data.data_json import DataJson
from espst.data.inputs import file_of
from espst.kaldi.config import config_text
from espst.kaldi.matrices import Matrix

_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class SpectrogramOptions(LogMel):
    """The options of spectra.conf"""

    OVERRIDES: ClassVar[Overrides] = {
        "fs": {"default": 22050, "high": RATES[-1]},
        "n_mels": {"default": 80, "high": 1000},
        "n_fft": {"default": 1024, "high": 1 << 15},
        "n_shift": {"default": 256},
        "eps": {
            "default": 1e-5,
            "low": 1e-10,
            "high": 0.1,
            "help": "the floor, as a share of a sine at full scale",
        },
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_fft % 2 or 2 * self.n_shift > (self.win_length or self.n_fft):
            raise InputError("n-fft must be even, and n-shift at most half of the window")
        if not self.fmin < (self.fmax or self.fs / 2) <= self.fs / 2:
            raise InputError("fmax must lie above fmin, and not above half of fs")
        if not self.filters().any(axis=0).all():
            raise InputError("some mel filters lie between two bins; lower n-mels, or raise n-fft")

    def write_beside(self, stem: Path) -> None:
        """Record the options of the archives `STEM.N.ark` in STEM.json, for training to read."""
        write_json(Path(f"{stem}.json"), {"format": _FORMAT, **flatten(self)})

    @classmethod
    def of_archive(cls, archive: Path) -> "SpectrogramOptions":
        path = archive.parent / f"{archive.name.rsplit('.', 2)[0]}.json"
        if not (path.is_file() and isinstance(values := read_json(path), dict)):
            raise InputError(
                f"{archive} has no valid {path.name} beside it; make it with `espst make_spectra`"
            )
        return build(cls, upgrade(values, path), path)

    @property
    def bins(self) -> int:
        return self.n_fft // 2 + 1

    @property
    def full_scale(self) -> float:
        """The magnitude of a sine whose peak is 1."""
        return float(self.taper().sum()) / 2


@dataclass(frozen=True)
class SpectrogramExtractor:
    """Extracts linear spectrograms, from which a model derives its mel spectrograms."""

    spectrogram: SpectrogramOptions
    name = "spectra"
    channel = -1
    min_duration = batch_seconds = 0.0

    @property
    def settings(self) -> dict[str, object]:
        return {"spectra_config": config_text(self.spectrogram)}

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        return [self(*own) for own in excerpts]

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        own = self.spectrogram
        if not len(samples := resample(samples, rate, own.fs)):
            return np.zeros((0, own.bins), np.float32)
        magnitudes = own.magnitudes(samples) / (FULL_SCALE * own.full_scale)
        levels: Matrix = 1 - np.log(magnitudes.clip(own.eps, 1)) / np.log(own.eps)
        return levels.astype(np.float32)


def spectrogram_options_of(*sets: DataJson) -> SpectrogramOptions:
    """Return the options with which all the (non-empty) sets' spectrograms were made."""
    archives = dict.fromkeys(
        file_of(u.location, u.filetype) for s in sets for u in s.utterances if u.frames
    )
    (spectrogram, first), *others = {SpectrogramOptions.of_archive(a): a for a in archives}.items()
    if others:
        raise InputError(
            f"{first} and {others[0][1]} were made with different settings; "
            "run `espst make_spectra` with one spectra.conf"
        )
    return spectrogram


def upgrade(values: dict[str, object], path: Path) -> dict[str, object]:
    """Upgrade the content of a STEM.json of any format version to the current one."""
    check_version(values.get("format"), _FORMAT, path)
    return values
