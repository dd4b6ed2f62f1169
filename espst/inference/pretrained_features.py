"""A frozen pretrained encoder as a front end, so that its features are computed once."""

import functools
from dataclasses import dataclass

import numpy as np
import torch

from espst.audio.front_end import Waveforms
from espst.audio.recordings import Samples
from espst.kaldi.matrices import Matrix
from espst.nets.pretrained import PretrainedEncoder


@functools.cache
def _encoder(model: str, description: str) -> PretrainedEncoder:
    return PretrainedEncoder(description).load(model).eval()


@dataclass(frozen=True)
class PretrainedFrontEnd(Waveforms):
    """Each process that it is sent to loads the model once."""

    model: str
    description: str
    threads: int
    name = "pretrained"

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        torch.set_num_threads(self.threads)
        rows = super().__call__(samples, rate, rng)
        with torch.inference_mode():
            features: Matrix = _encoder(self.model, self.description)(torch.tensor(rows)).numpy()
        return features
