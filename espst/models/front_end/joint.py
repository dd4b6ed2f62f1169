"""Attach an enhancer and a filterbank to any speech model, which then takes waveforms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from espst.audio.fbank import FbankOptions
from espst.audio.specaugment import Augmentation
from espst.base.options import build
from espst.data.batch import Padded
from espst.models.front_end.enhancer import Enhancer, EnhancerOutput
from espst.models.front_end.filterbank import Filterbank
from espst.models.front_end.stft import ROW, Waveforms
from espst.models.options import EnhancerOptions
from espst.models.seq2seq import Seq2Seq
from espst.nets.encoder_output import AnyEncoder, EncoderOutput
from espst.nets.masks import length_mask

FRONT_END = "front_end"


class FrontEndOutput(NamedTuple):
    """The enhancer's output, if there is an enhancer, and the features computed from it."""

    enhanced: EnhancerOutput | None
    features: Padded


class EnhancingFrontEnd(nn.Module):
    """Enhancer, filterbank and CMVN (`mean`, `deviation`), then `augmentations` in training."""

    mean: Tensor
    deviation: Tensor
    sets_own_buffers = True

    def __init__(self, enhancer: EnhancerOptions, fbank: FbankOptions) -> None:
        super().__init__()
        self.enhancer = Enhancer(enhancer) if enhancer.enhancer_layers else None
        self.filterbank = Filterbank(fbank)
        self.width = fbank.num_mel_bins
        self.augmentations: Sequence[Augmentation] = ()
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))

    @classmethod
    def from_config(cls, arguments: Mapping[str, Any], source: object) -> "EnhancingFrontEnd":
        fbank = arguments[FRONT_END] if isinstance(arguments[FRONT_END], dict) else {}
        return cls(build(EnhancerOptions, arguments, source), build(FbankOptions, fbank, source))

    def forward(self, noisy: Waveforms) -> FrontEndOutput:
        enhanced = self.enhancer(noisy) if self.enhancer else None
        return FrontEndOutput(enhanced, self.features(enhanced.sound() if enhanced else noisy))

    def features(self, sound: Waveforms) -> Padded:
        """Return normalised filterbanks (batch, frames, bins), padded with zeros."""
        logs, lengths = self.filterbank(sound)
        within = length_mask(lengths, logs.shape[1], logs.device)[..., None]
        return Padded(((logs - self.mean) / self.deviation * within).to(self.mean.dtype), lengths)

    def estimate_cmvn(self, sounds: Iterable[Waveforms]) -> None:
        """Update the CMVN so that the enhanced features of `sounds` have mean 0 and variance 1."""
        rows = []
        for sound in sounds:
            values, lengths = self(sound).features
            rows.append(values[length_mask(lengths, values.shape[1], values.device)])
        deviation, mean = torch.std_mean(torch.cat(rows), dim=0, correction=0)
        self.mean += self.deviation * mean
        self.deviation.copy_((self.deviation * deviation).clamp(min=1e-3))

    def augmented(self, features: Padded) -> Tensor:
        """Apply SpecAugment differentiably: augment the frame indices, then gather by them."""
        values, lengths = features
        if not (self.training and self.augmentations):
            return values
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        places = np.zeros(values.shape, np.float32)
        for row, length in zip(places, lengths.tolist(), strict=True):
            own = np.arange(1, length + 1, dtype=np.float32)[:, None].repeat(self.width, axis=1)
            for step in self.augmentations:
                own = step(own, random)
            row[:length] = own
        place = torch.from_numpy(places).to(values.device, non_blocking=True)
        after_zeros = nn.functional.pad(values, (0, 0, 1, 1))  # masked positions have index 0
        below, above = (after_zeros.gather(1, place.long() + step) for step in (0, 1))
        return torch.lerp(below, above, place.frac().to(values.dtype))


@dataclass(frozen=True)
class _WaveformEncoder:
    """Wraps the model's encoder with the front end, to take samples (batch, rows, ROW)."""

    front_end: EnhancingFrontEnd
    encoder: AnyEncoder

    @property
    def min_frames(self) -> int:
        return math.ceil(self.front_end.filterbank.samples_for(self.encoder.min_frames) / ROW)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.encoder.output_lengths(self.front_end.filterbank.output_lengths(lengths * ROW))

    def __call__(self, inputs: Tensor, lengths: Tensor) -> EncoderOutput:
        features = self.front_end(Waveforms.of(inputs, lengths)).features
        return self.encoder(self.front_end.augmented(features), features.lengths)


def attach(front_end: EnhancingFrontEnd, model: Seq2Seq) -> None:
    """Add the front end. The model's weights keep their names, so its checkpoints still load."""
    model.add_module(FRONT_END, front_end)
    model.parts = replace(model.parts, encoder=_WaveformEncoder(front_end, model.parts.encoder))
