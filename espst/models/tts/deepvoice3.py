"""Deep Voice 3 (Ping et al., 2018), with Griffin-Lim."""

import logging
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.models.tts.attending import Attending, Cache, Decoded, Memory
from espst.models.tts.base import Loss, Prompt, Spoken
from espst.models.tts.gated import KEEP_VARIANCE, DecoderBlock, GatedStack
from espst.models.tts.layers import Voices, whole_length
from espst.models.tts.options import Corpus, SpeakingOptions, TtsOptions
from espst.models.tts.spectra import centred
from espst.nets.masks import key_mask
from espst.nets.positions import sinusoids
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)


class _Converter(nn.Module):
    """It has its own embeddings of the speakers, so that it can be trained alone."""

    def __init__(self, options: TtsOptions, corpus: Corpus) -> None:
        super().__init__()
        own, analysis = options.converter, corpus.analysis
        width, self.reads_mel = own.converter_chans, own.converter_input == "mel"
        self.voices = Voices(options, corpus)
        self.upsample = (
            None if self.reads_mel else nn.Linear(options.adim, width * options.reduction_factor)
        )
        inputs = analysis.n_mels if self.reads_mel else width
        self.stack = GatedStack(inputs, width, analysis.bins, own.converter_layers, options)

    def forward(self, x: Tensor, frames: Tensor, speakers: Tensor) -> Tensor:
        """Map a mel spectrum, or the decoder's states, to logits (batch, frames, bins)."""
        if self.upsample is None:
            x = centred(x)
        else:
            x = self.upsample(x).view(len(x), -1, self.stack.input.in_features)
        logits: Tensor = self.stack(x, frames, self.voices(speakers))
        return logits


class DeepVoice3(Attending):
    """`learnt` says which are fit for use: the sequence-to-sequence part, and the converter."""

    learnt: Tensor
    key_rate: Tensor

    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: Corpus) -> None:
        super().__init__(dictionary, options, corpus)
        width, self._part = options.adim, options.converter.train_part
        self.voices = Voices(options, corpus)
        self.embed = nn.Embedding(len(dictionary), width)
        self.encoder = GatedStack(width, width, width, options.elayers, options)
        self.pace = nn.Linear(options.speaker_dim, 1) if options.speaker_dim else None
        self._blocks = [DecoderBlock(options) for _ in range(options.dlayers)]
        self.decoders = nn.ModuleList(self._blocks)
        self.converter = _Converter(options, corpus)
        self.guided = list(range(options.dlayers))
        self.register_buffer("key_rate", torch.tensor(self.steps_per_token))
        self.register_buffer("learnt", torch.zeros(2))
        if self.pace is not None:
            for parameter in self.pace.parameters():
                nn.init.zeros_(parameter)
        self.requires_grad_(self._part != "converter")
        self.converter.requires_grad_(self._part != "seq2seq")

    def begin_training(self) -> None:
        """A converter that reads the decoder's states is of no use once those have changed."""
        if self._part != "converter":
            self.learnt[0] = 1
        if self._part != "seq2seq":
            self.learnt[1] = 1
        elif self.learnt[1] and not self.converter.reads_mel:
            logger.warning("the converter will not be used until --train-part converter renews it")
            self.learnt[1] = 0

    @property
    def can_speak(self) -> bool:
        return bool(self.learnt[0])

    def layers(self) -> list[nn.Module]:
        return [*self.encoder.blocks, *self._blocks, *self.converter.stack.blocks]

    def curves(self) -> Mapping[str, Sequence[str]]:
        first = self.decoder_losses() * (self._part != "converter")
        return {"loss_parts": [*first, *["loss_linear"] * (self._part != "seq2seq")]}

    def encode(self, prompt: Prompt) -> Memory:
        voices, embedded = self.voices(prompt.speakers), self.embed(prompt.tokens)
        keys = self.encoder(embedded, prompt.lengths, voices)
        values = KEEP_VARIANCE * (keys + embedded)
        keys = keys + self._text_positions(keys, voices)
        sources = [block.project(keys, values) for block in self._blocks]
        return Memory(sources, key_mask(prompt.lengths, keys), voices)

    def _text_positions(self, keys: Tensor, voices: Tensor | None) -> Tensor:
        """Give each token the position of the step at which it is likely to be spoken."""
        positions = self.key_rate * torch.arange(keys.shape[1], device=keys.device)
        if self.pace is not None:
            positions = positions * 2 * self.pace(voices)[:, 0].to(positions.dtype).sigmoid()
        return sinusoids(positions.flatten(), keys.shape[2]).view(-1, *keys.shape[1:])

    def decode(self, x: Tensor, memory: Memory, cache: Cache) -> Decoded:
        steps = torch.arange(cache.position, cache.position + x.shape[1], device=x.device)
        positions, maps = sinusoids(steps, x.shape[2]), []
        mask = memory.mask if cache.window is None else memory.mask & cache.window
        for number, (block, source) in enumerate(zip(self._blocks, memory.sources, strict=True)):
            past = cache.layers.get(number)
            x, cache.layers[number], weights = block(
                x, past, positions, source, mask, memory.voices
            )
            maps.append(weights)
        return Decoded(x, torch.cat(maps, dim=1))

    def _converted(self, decoded: Decoded, frames: Tensor, speakers: Tensor) -> Tensor:
        x = self.mel_logits(decoded).sigmoid() if self.converter.reads_mel else decoded.states
        logits: Tensor = self.converter(x, frames, speakers)
        return logits

    def forward(self, batch: Batch) -> Loss:
        prompt, (mel, linear) = self.prompt_of(batch), self.targets(batch)
        if self._part == "converter" and self.converter.reads_mel:
            alone = self.linear_loss(self.converter(*mel, prompt.speakers), linear)
            return alone, {"loss_linear": alone}
        decoded = self.teacher_forced(prompt, mel)
        if self._part == "seq2seq":
            return self.decoder_loss(decoded, prompt, mel)
        second = self.linear_loss(self._converted(decoded, mel.lengths, prompt.speakers), linear)
        if self._part == "converter":
            return second, {"loss_linear": second}
        first, statistics = self.decoder_loss(decoded, prompt, mel)
        return first + second, statistics | {"loss_linear": second}

    def speak(self, prompt: Prompt, options: SpeakingOptions) -> Spoken:
        decoded, capped = self.generate(prompt, options)
        mel = self.mel_logits(decoded).sigmoid()
        if self.learnt[1]:
            linear = self._converted(decoded, whole_length(mel), prompt.speakers).sigmoid()
        else:
            linear = self.spectra.linear(mel)
        maps = {f"layer {n}": weights for n, weights in enumerate(decoded.attention[0], 1)}
        return Spoken(mel[0], linear[0], maps, capped)

    def convert(self, mel: Tensor, speaker: Tensor) -> Tensor:
        if not self.converter.reads_mel:
            return super().convert(mel, speaker)
        logits: Tensor = self.converter(mel[None], whole_length(mel[None]), speaker)
        return logits[0].sigmoid()
