"""The base class of autoregressive TTS models: teacher forcing, losses and generation."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Padded
from espst.nets.attention import KeysValues
from espst.text.dictionary import Dictionary
from espst.tts.layers import DecoderPrenet
from espst.tts.losses import guided_attention_penalty, masked_mean, stop_loss
from espst.tts.model import Loss, Synthesiser, TextInput
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions


class Memory(NamedTuple):
    """The encoded text's keys and values for each layer, its mask, and the speaker embeddings."""

    sources: list[KeysValues]
    mask: Tensor
    voices: Tensor | None


class DecoderOutput(NamedTuple):
    """The decoder's states (batch, steps, width), and its weights (batch, maps, steps, tokens)."""

    states: Tensor
    attention: Tensor


@dataclass
class DecoderCache:
    """The decoder's state between generation steps.

    Attributes:
        layers: each layer's cache (keys and values, or convolution inputs), by layer number.
        window: (tokens,), true for the tokens that the guided heads may attend to.
    """

    position: int = 0
    layers: dict[int, Any] = field(default_factory=dict)
    window: Tensor | None = None


class AutoregressiveTts(Synthesiser):
    guided: list[int]  # indices of the attention maps that the guided attention loss applies to

    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(dictionary, options, corpus)
        mels = corpus.spectrogram.n_mels
        self.prenet = DecoderPrenet(mels, options)
        self.mel_out = nn.Linear(options.adim, mels * self.reduction)
        self.stop_out = (
            nn.Linear(options.adim, 1) if options.autoregressive.use_stop_token else None
        )

    @abstractmethod
    def encode(self, inputs: TextInput) -> Memory:
        """Return all that the decoder needs of the text and the speaker."""

    @abstractmethod
    def decode(self, x: Tensor, memory: Memory, cache: DecoderCache) -> DecoderOutput:
        """Decode the prenet's output: all steps with a new cache, or else the next one."""

    def mel_logits(self, decoded: DecoderOutput) -> Tensor:
        return self.as_frames(self.mel_out(decoded.states))

    def teacher_forced(self, inputs: TextInput, mel: Padded) -> DecoderOutput:
        previous = F.pad(mel.values[:, self.reduction - 1 : -1 : self.reduction], (0, 0, 1, 0))
        return self.decode(self.prenet(previous), self.encode(inputs), DecoderCache())

    def decoder_losses(self) -> list[str]:
        return ["loss_mel", "loss_attention", *["loss_stop"] * (self.stop_out is not None)]

    def decoder_loss(self, decoded: DecoderOutput, inputs: TextInput, mel: Padded) -> Loss:
        own, steps = self.options.autoregressive, mel.lengths // self.reduction
        weights = self._guided_maps(decoded)
        penalties = guided_attention_penalty(
            steps, inputs.lengths, weights, own.guided_attention_sigma
        )
        guided_attention_loss = masked_mean((weights * penalties).sum(dim=3).mean(dim=1), steps)
        parts = {"loss_mel": self.mel_loss(self.mel_logits(decoded), mel)}
        total = parts["loss_mel"] + own.guided_attention_weight * guided_attention_loss
        if self.stop_out is not None:
            logits = self.stop_out(decoded.states)[..., 0]
            parts["loss_stop"] = stop_loss(logits, steps, own.stop_pos_weight)
            total = total + own.stop_loss_weight * parts["loss_stop"]
        return total, parts | {"loss_attention": guided_attention_loss}

    def _guided_maps(self, decoded: DecoderOutput) -> Tensor:
        """Indexing by the list itself would wait for the device."""
        maps = torch.tensor(self.guided).to(decoded.attention.device, non_blocking=True)
        return decoded.attention.index_select(1, maps)

    def generate(self, inputs: TextInput, options: SynthesisOptions) -> tuple[DecoderOutput, bool]:
        """Generate one utterance. Return its steps, and whether it hit the length cap."""
        memory, cache, steps = self.encode(inputs), DecoderCache(), []
        frame = self.mel_out.weight.new_zeros(1, 1, self.corpus.spectrogram.n_mels)
        places = torch.arange(inputs.tokens.shape[1], device=frame.device)
        reach = options.attention_window * bool(self.options.autoregressive.guided_attention_weight)
        place, steps_at_end, done = 0, 0, False
        while not done and cache.position < self.max_steps(inputs, options):
            if reach:
                cache.window = (places >= place - 1) & (places <= place + reach)
            steps.append(step := self.decode(self.prenet(frame), memory, cache))
            frame = self.mel_logits(step)[:, -1:].sigmoid()
            place = max(place, int(self._guided_maps(step)[0, :, 0].sum(dim=0).argmax()))
            steps_at_end += place == len(places) - 1
            cache.position += 1
            done = self._is_done(step, steps_at_end)
        states, attention = zip(*steps, strict=True)
        return DecoderOutput(torch.cat(states, dim=1), torch.cat(attention, dim=2)), not done

    def _is_done(self, step: DecoderOutput, steps_at_end: int) -> bool:
        if self.stop_out is None:
            return steps_at_end >= math.ceil(self.steps_per_token)
        return bool(self.stop_out(step.states) > 0)
