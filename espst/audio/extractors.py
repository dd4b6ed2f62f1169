"""Feature extractors: filterbanks with optional pitch, or the raw waveform."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from espst.audio.fbank import FbankOptions, fbank
from espst.audio.pitch import PitchOptions, track_pitch
from espst.audio.pitch_features import PitchFeatureOptions, pitch_features
from espst.audio.preprocess import Waveform
from espst.audio.recordings import resample
from espst.audio.sound import Samples
from espst.base.errors import InputError
from espst.kaldi.config import config_text
from espst.kaldi.matrices import Matrix


class Excerpt(NamedTuple):
    """An utterance's samples (time,) at any rate, and the generator for its dither."""

    samples: Samples
    rate: float
    rng: np.random.Generator


class FeatureExtractor(Protocol):
    @property
    def batch_seconds(self) -> float:
        """How much sound it is best given at once."""

    @property
    def name(self) -> str: ...

    @property
    def channel(self) -> int:
        """The channel to read; -1 mixes them."""

    @property
    def min_duration(self) -> float: ...

    @property
    def settings(self) -> dict[str, object]:
        """What it takes to extract the same features again, by `espst pack`'s option names."""

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        """Return the features (frames, dims) of each."""


@dataclass(frozen=True)
class FbankExtractor:
    """Filterbanks and optional pitch, cut to one length if within `tolerance` frames."""

    fbank: FbankOptions
    pitch: PitchOptions | None = None
    pitch_features: PitchFeatureOptions = field(default_factory=PitchFeatureOptions)
    tolerance: int = 2

    @property
    def batch_seconds(self) -> float:
        return 150.0 if self.pitch else 0.0

    @property
    def name(self) -> str:
        return "fbank_pitch" if self.pitch else "fbank"

    @property
    def channel(self) -> int:
        return self.fbank.channel

    @property
    def min_duration(self) -> float:
        return self.fbank.min_duration

    @property
    def settings(self) -> dict[str, object]:
        configs: dict[str, object] = {"fbank_config": self.fbank}
        if self.pitch:
            configs |= {"pitch_config": self.pitch, "pitch_postprocess_config": self.pitch_features}
        return {name: config_text(options) for name, options in configs.items()}

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        rate = self.fbank.sample_frequency
        sounds = [resample(own.samples, own.rate, rate) for own in excerpts]
        pairs = zip(sounds, excerpts, strict=True)
        filtered = [fbank(sound, self.fbank, own.rng) for sound, own in pairs]
        if self.pitch is None:
            return filtered
        tracks = track_pitch(
            [resample(x, rate, self.pitch.sample_frequency) for x in sounds], self.pitch
        )
        return [
            self._pasted(own, pitch_features(track, self.pitch_features, excerpt.rng))
            for own, track, excerpt in zip(filtered, tracks, excerpts, strict=True)
        ]

    def _pasted(self, filtered: Matrix, pitch: Matrix) -> Matrix:
        frames = min(len(filtered), len(pitch))
        if frames and max(len(filtered), len(pitch)) - frames > self.tolerance:
            raise InputError(
                f"there are {len(filtered)} frames of filterbanks and {len(pitch)} of pitch; give "
                "fbank.conf and pitch.conf the same frame-shift, frame-length and snip-edges"
            )
        return np.concatenate([filtered[:frames], pitch[:frames]], axis=1)


class WaveformExtractor:
    """Stores raw samples as features, for a model with its own front end."""

    name = "waveform"
    channel = -1
    min_duration = batch_seconds = 0.0

    @property
    def settings(self) -> dict[str, object]:
        return {}

    def batch(self, excerpts: Sequence[Excerpt]) -> list[Matrix]:
        return [Waveform()(resample(own.samples, own.rate, Waveform.fs)) for own in excerpts]
