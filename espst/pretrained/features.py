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
from espst.base.system import usable_cores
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

    def to(self, device: torch.device) -> "FrozenEncoder":
        self._encoder.to(device)
        return self

    def write(self, path: Path) -> None:
        content = {"description": self._settings, "model": self._encoder.state_dict()}
        checkpoint.save(path, content)

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        rows, device = super().__call__(samples, rate, rng), next(self._encoder.parameters()).device
        with torch.inference_mode():
            features: Matrix = self._encoder(torch.tensor(rows).to(device)).cpu().numpy()
        return features


@functools.cache
def _fetch_once(model: str, layers: int | None, device: torch.device) -> FrozenEncoder:
    return FrozenEncoder.fetch(model, layers).to(device)


@dataclass(frozen=True)
class PretrainedExtractor(WaveformExtractor):
    """A picklable stand-in for a FrozenEncoder, which each worker process loads once."""

    model: str
    layers: int | None
    device: torch.device
    nj: int
    name = FrozenEncoder.name

    @property
    def processes(self) -> int:
        """Each would hold its own copy of the model, so a GPU gets only one."""
        return self.nj if self.device.type == "cpu" else 1

    @property
    def settings(self) -> dict[str, object]:
        content = digest(Path(self.model))  # which only a model in a folder has
        return {"pretrained": self.model, "pretrained_layers": self.layers, "content": content}

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        torch.set_num_threads(max(usable_cores() // self.processes, 1))
        return _fetch_once(self.model, self.layers, self.device)(samples, rate, rng)
