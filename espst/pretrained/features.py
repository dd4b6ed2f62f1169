"""A frozen pretrained encoder as a feature extractor, so that features are computed only once."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espst.audio.extractors import WaveformExtractor
from espst.audio.sound import Samples
from espst.base import checkpoint
from espst.base.digests import digest
from espst.base.errors import InputError, first_few
from espst.kaldi.matrices import Matrix
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings
from espst.pretrained.loading import UNUSED_WEIGHT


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
            case {"description": str(settings), "model": dict(weights)}:
                frozen = cls(settings)
                frozen._take(weights, path)
                return frozen
        raise InputError(f"{path}: is not a pretrained encoder; give its name or its folder")

    def _take(self, weights: Mapping[str, torch.Tensor], path: Path) -> None:
        own, given = (
            {(name, tensor.shape) for name, tensor in state.items()}
            for state in (self._encoder.state_dict(), weights)
        )
        unfit = {name for name, _ in own ^ given}
        unfit |= {name for name, tensor in weights.items() if not tensor.isfinite().all()}
        if names := sorted(name for name in unfit if not name.endswith(UNUSED_WEIGHT)):
            raise InputError(
                f"{path}: the weights {first_few(names)} do not fit its encoder, or are NaN; "
                "pack the model again"
            )
        self._encoder.load_state_dict(weights, strict=False)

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
