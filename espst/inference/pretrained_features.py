"""A frozen pretrained encoder as a front end, so that its features are computed once."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espst.audio.front_end import Waveforms
from espst.audio.sound import Samples
from espst.base import checkpoint
from espst.base.errors import InputError
from espst.kaldi.matrices import Matrix
from espst.nets.pretrained import PretrainedEncoder, describe


class FrozenEncoder(Waveforms):
    name = "pretrained"

    def __init__(self, description: str) -> None:
        self._description, self._encoder = description, PretrainedEncoder(description).eval()

    @classmethod
    def fetch(cls, model: str, layers: int | None) -> "FrozenEncoder":
        """Load a model by its name on the hub, or its folder."""
        frozen = cls(describe(model, layers))
        frozen._encoder.load(model)
        return frozen

    @classmethod
    def read(cls, path: Path) -> "FrozenEncoder":
        match checkpoint.load(path):
            case {"description": str(description), "model": weights}:
                frozen = cls(description)
                frozen._encoder.load_state_dict(weights)
                return frozen
        raise InputError(f"{path}: is not a pretrained encoder; give its name or its folder")

    def write(self, path: Path) -> None:
        checkpoint.save(
            path, {"description": self._description, "model": self._encoder.state_dict()}
        )

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        rows = super().__call__(samples, rate, rng)
        with torch.inference_mode():
            features: Matrix = self._encoder(torch.tensor(rows)).numpy()
        return features


_fetch_once = functools.cache(FrozenEncoder.fetch)


@dataclass(frozen=True)
class PretrainedFrontEnd(Waveforms):
    """Stands for a FrozenEncoder, which each process that this is sent to loads once."""

    model: str
    layers: int | None
    threads: int
    name = FrozenEncoder.name

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        torch.set_num_threads(self.threads)
        return _fetch_once(self.model, self.layers)(samples, rate, rng)
