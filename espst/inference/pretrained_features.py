"""A frozen pretrained encoder as a front end, so that its features are computed once."""

import functools
from dataclasses import dataclass

import numpy as np
import torch

from espst.audio.preprocess import Waveform
from espst.audio.recordings import Samples, resample
from espst.kaldi.matrices import Matrix
from espst.nets.pretrained import PretrainedEncoder


@functools.cache
def _encoder(model: str, description: str) -> PretrainedEncoder:
    return PretrainedEncoder(description).load(model).eval()


@dataclass(frozen=True)
class PretrainedFrontEnd:
    """Each process that it is sent to loads the model once."""

    model: str
    description: str
    threads: int
    name = "pretrained"
    channel = -1
    min_duration = 0.0

    def __call__(self, samples: Samples, rate: float, rng: np.random.Generator) -> Matrix:
        torch.set_num_threads(self.threads)
        rows = Waveform()(resample(samples, rate, Waveform.fs))
        with torch.inference_mode():
            features: Matrix = _encoder(self.model, self.description)(torch.tensor(rows)).numpy()
        return features
