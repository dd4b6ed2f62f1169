"""The base classes of the TTS models and the vocoder, and their inputs and outputs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch, Padded
from espst.nets.masks import length_mask
from espst.text.dictionary import Dictionary
from espst.tts.losses import level_errors, masked_mean
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions
from espst.tts.transforms import SpectrogramTransforms

Loss = tuple[Tensor, dict[str, Tensor]]


class TextInput(NamedTuple):
    """Tokens (batch, length) ending in <eos>, their lengths, and speaker ids (batch,)."""

    tokens: Tensor
    lengths: Tensor
    speakers: Tensor


class SynthesisOutput(NamedTuple):
    """The spectrograms and alignments of one synthesised utterance.

    Attributes:
        mel: (frames, mels).
        linear: (frames, bins), by the model's converter, or else by interpolation.
        alignment: attention weights (steps, tokens), by the name of their layer or head.
        capped: generation reached the length cap before the model stopped.
    """

    mel: Tensor
    linear: Tensor
    alignment: dict[str, Tensor]
    capped: bool


class TtsModel(nn.Module, ABC):
    """Base of the synthesisers and the vocoder. `forward` returns a batch's loss and statistics.

    A batch's `speech` holds linear spectrograms, and its extra "speaker" the speaker ids.
    """

    def __init__(self, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__()
        self.options, self.corpus = options, corpus
        self.spectra = SpectrogramTransforms(corpus.spectrogram)

    @abstractmethod
    def layers(self) -> list[nn.Module]:
        """Return the hidden layers, for Muon, compilation and activation checkpointing."""

    @abstractmethod
    def curves(self) -> Mapping[str, Sequence[str]]:
        """Return the names of the statistics other than the loss, grouped by plot."""

    def begin_training(self) -> None:
        """Called when a training run starts, after the initial weights are loaded."""

    def convert(self, mel: Tensor, speaker: Tensor) -> Tensor:
        """Map one utterance's (frames, mels) to (frames, bins). `speaker` is (1,)."""
        return self.spectra.linear(mel)

    def mel_loss(self, logits: Tensor, mel: Padded) -> Tensor:
        errors = level_errors(logits, mel.values, self.options.binary_divergence_weight)
        return masked_mean(errors.mean(dim=2), mel.lengths)

    def linear_loss(self, logits: Tensor, linear: Padded) -> Tensor:
        own, spectrogram = self.options.converter, self.corpus.spectrogram
        errors = level_errors(logits, linear.values, self.options.binary_divergence_weight)
        low = errors[..., : int(own.low_band_hz * spectrogram.n_fft / spectrogram.fs) + 1]
        mixed = errors.mean(dim=2).lerp(low.mean(dim=2), own.low_band_weight)
        return masked_mean(mixed, linear.lengths)


class Synthesiser(TtsModel):
    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(options, corpus)
        self.dictionary = dictionary
        self.reduction = options.reduction_factor
        self.steps_per_token = corpus.frames_per_token / self.reduction

    @property
    def can_speak(self) -> bool:
        return True

    @abstractmethod
    def synthesise(self, inputs: TextInput, options: SynthesisOptions) -> SynthesisOutput:
        """Synthesise one utterance, given as a batch of one."""

    def text_input(self, text: Padded, speakers: Tensor) -> TextInput:
        tokens = F.pad(text.values, (0, 1))
        within = length_mask(text.lengths, tokens.shape[1], tokens.device)
        tokens = torch.where(within, tokens, self.dictionary.end)
        return TextInput(tokens, text.lengths + 1, speakers)

    def text_input_of(self, batch: Batch) -> TextInput:
        return self.text_input(batch.target, batch.extras["speaker"].values[:, 0])

    def targets(self, batch: Batch) -> tuple[Padded, Padded]:
        """Return the mel and linear spectra, cut to whole steps."""
        frames = batch.speech.lengths // self.reduction * self.reduction
        linear = batch.speech.values[:, : int(frames.max())].clamp(0, 1)  # compression overshoots
        return Padded(self.spectra.mel(linear), frames), Padded(linear, frames)

    def as_frames(self, steps: Tensor) -> Tensor:
        """Map (batch, steps, reduction * width) to (batch, frames, width)."""
        return steps.reshape(len(steps), steps.shape[1] * self.reduction, -1)

    def max_steps(self, inputs: TextInput, options: SynthesisOptions) -> int:
        usual = self.steps_per_token * inputs.tokens.shape[1] / options.speed
        return math.ceil(options.length_cap * usual)
