"""A frozen pretrained encoder as a feature extractor, so that features are computed only once."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espst.audio.extractors import WaveformExtractor
from espst.audio.sound import Samples
from espst.base import checkpoint
from espst.base.digests import digest
from espst.base.errors import InputError
from espst.kaldi.matrices import Matrix
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings


class FrozenEncoder(WaveformExtractor):
    name = "pretrained"

    def __init__(self, settings: str) -> None:
        self._settings, self._encoder = settings, PretrainedEncoder(settings).eval()

    @classmethod
    def fetch(cls, model: str, layers: int | None) -> "FrozenEncoder":
        """Load a model by its name on the hub, or its folder."""
        frozen = cls(encoder_settings(model, layers))
        frozen._encoder.load(model)
        return frozen

    @classmethod
    def read(cls, path: Path) -> "FrozenEncoder":
        match checkpoint.load(path):
            case {"description": str(settings), "model": weights}:
                frozen = cls(settings)
                frozen._encoder.load_state_dict(weights)
                return frozen
        raise InputError(f"{path}: is not a pretrained encoder; give its name or its folder")

    def write(self, path: Path) -> None:
        content = {"description": self._settings, "model": self._encoder.state_dict()}
        checkpoint.save(path, content)

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        rows = super().__call__(samples, rate, rng)
        with torch.inference_mode():
            features: Matrix = self._encoder(torch.tensor(rows)).numpy()
        return features


_fetch_once = functools.cache(FrozenEncoder.fetch)


@dataclass(frozen=True)
class PretrainedExtractor(WaveformExtractor):
    """A picklable stand-in for a FrozenEncoder, which each worker process loads once."""

    model: str
    layers: int | None
    threads: int
    name = FrozenEncoder.name

    @property
    def settings(self) -> dict[str, object]:
        content = digest(Path(self.model))  # which only a model in a folder has
        return {"pretrained": self.model, "pretrained_layers": self.layers, "content": content}

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        torch.set_num_threads(self.threads)
        return _fetch_once(self.model, self.layers)(samples, rate, rng)
