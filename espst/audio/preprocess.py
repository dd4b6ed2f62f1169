"""The steps of a `--preprocess-conf` file, applied to each input as it is loaded."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import yaml

from espst.audio import cmvn
from espst.audio.deltas import add_deltas
from espst.audio.logmel import LogMel
from espst.audio.recordings import Recording, resample
from espst.audio.sound import FULL_SCALE, Samples
from espst.audio.specaugment import Augmentation, FreqMask, TimeMask, TimeWarp
from espst.base.config import entries, place, read_yaml, settings
from espst.base.errors import InputError
from espst.base.options import build, flags, flatten, option
from espst.kaldi.matrices import Matrix


@dataclass(frozen=True, kw_only=True)
class UtteranceCmvn:
    """Normalises by the utterance's own mean and variance."""

    norm_means: bool = option("subtract the mean", True)
    norm_vars: bool = option("divide by the standard deviation", False)

    def __call__(self, features: Matrix) -> Matrix:
        stats = self._statistics(features)
        return cmvn.normalise(features, stats, means=self.norm_means, variances=self.norm_vars)

    def _statistics(self, features: Matrix) -> Matrix:
        return cmvn.statistics(features)


@dataclass(frozen=True, kw_only=True)
class GlobalCmvn(UtteranceCmvn):
    """Normalises by stored statistics."""

    stats: Path = option("the file that compute-cmvn-stats wrote")

    @functools.cached_property
    def _stored(self) -> Matrix:
        return cmvn.read_statistics(self.stats)

    def _statistics(self, features: Matrix) -> Matrix:
        return self._stored


@dataclass(frozen=True, kw_only=True)
class Delta:
    """Appends time derivatives."""

    window: int = option("frames on each side", 2, low=1, high=1000)
    order: int = option("highest derivative", 2, low=1, high=10)

    def __call__(self, features: Matrix) -> Matrix:
        return add_deltas(features, self.window, self.order, kaldi=False)


@dataclass(frozen=True, kw_only=True)
class Waveform:
    """Cuts samples (time,) into rows of 10 ms, for a model that makes its own features."""

    fs: ClassVar[int] = 16_000

    @classmethod
    def samples_of(cls, recording: Recording) -> Samples:
        """Return samples (time,) at this rate, whose full scale is 1."""
        return resample(*recording, cls.fs) / np.float32(FULL_SCALE)

    def __call__(self, samples: Matrix) -> Matrix:
        size = self.fs // 100
        return samples[: len(samples) // size * size].reshape(-1, size) / FULL_SCALE


STEPS: dict[str, type] = {
    "time_warp": TimeWarp,
    "freq_mask": FreqMask,
    "time_mask": TimeMask,
    "fbank": LogMel,
    "waveform": Waveform,
    "cmvn": GlobalCmvn,
    "utterance_cmvn": UtteranceCmvn,
    "delta": Delta,
}


def _step_class(name: object, where: object) -> type:
    if not isinstance(name, str) or name not in STEPS:
        raise InputError(f"{where}: a step's `type` must be one of {', '.join(STEPS)}, not {name}")
    return STEPS[name]


@dataclass(frozen=True)
class Preprocess:
    """A pipeline of preprocessing steps. With no steps it returns its input."""

    steps: Sequence[Any] = ()

    @classmethod
    def read(cls, path: Path | None) -> "Preprocess":
        if path is None:
            return cls()
        top = entries(path, read_yaml(path))
        process = top.get("process")
        if top.keys() - {"process", "mode"} or not isinstance(process, yaml.SequenceNode):
            raise InputError(f"{path}: expected `process:` and under it a list of `- type: NAME`")
        steps: list[Any] = []
        for node in process.value:
            nodes = entries(path, node)
            kind = nodes.pop("type").value if "type" in nodes else None
            step = _step_class(kind, place(path, node))
            steps.append(build(step, settings(path, nodes, flags(step)), place(path, node)))
        return cls(steps)

    @classmethod
    def from_json(cls, steps: object, source: Path) -> "Preprocess":
        if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
            raise InputError(f"{source}: `preprocess_steps` is damaged; give --preprocess-conf")
        return cls([build(_step_class(step.get("type"), source), step, source) for step in steps])

    @property
    def takes_sound(self) -> bool:
        return bool(self.steps) and isinstance(self.steps[0], LogMel | Waveform)

    def without_augmentation(self) -> list[Any]:
        return [step for step in self.steps if not isinstance(step, Augmentation)]

    def files(self) -> list[Path]:
        return [step.stats for step in self.steps if isinstance(step, GlobalCmvn)]

    def to_json(self) -> list[dict[str, Any]]:
        """Return the steps as JSON, so that a model does not depend on the config file."""
        names = {step: name for name, step in STEPS.items()}
        return [{"type": names[type(step)], **flatten(step)} for step in self.steps]

    def __call__(self, data: Matrix | Recording, rng: np.random.Generator | None = None) -> Matrix:
        """Return features (frames, dims). Augmentation happens only if `rng` is given."""
        steps = list(self.steps)
        if isinstance(data, Recording) != self.takes_sound:
            raise InputError(
                "sound inputs, and no others, need a --preprocess-conf whose first step is "
                "`{type: fbank, fs: 16000, n_mels: 80, n_fft: 400, n_shift: 160}` or the like"
            )
        features = resample(*data, steps[0].fs) if isinstance(data, Recording) else data
        for step in steps:
            if not isinstance(step, Augmentation):
                features = step(features)
            elif rng is not None:
                features = step(features, rng)
        return features.astype(np.float32, copy=False)
