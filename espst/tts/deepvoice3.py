"""Deep Voice 3 (Ping et al., 2018), with Griffin-Lim."""

import logging
import math
from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.nets.attention import KeysValues
from espst.nets.dropout import Dropout
from espst.nets.masks import key_mask
from espst.nets.positions import sinusoids
from espst.text.dictionary import Dictionary
from espst.tts.autoregressive import AutoregressiveTts, DecoderCache, DecoderOutput, Memory
from espst.tts.layers import SpeakerBias, SpeakerEmbedding, TimeConv, time_mask, whole_length
from espst.tts.model import Loss, SynthesisOutput, TextInput
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions
from espst.tts.transforms import centred

logger = logging.getLogger(__name__)

KEEP_VARIANCE = math.sqrt(0.5)  # scales a sum of two terms back to the variance of one


class _Gated(nn.Module):
    def __init__(self, width: int, options: TtsOptions) -> None:
        super().__init__()
        self.dropout = Dropout(options.dropout_rate)
        self.conv = TimeConv(width, 2 * width, options.conv_kernel)
        self.speaker = SpeakerBias(options, width)
        # The gate leaves a quarter of the variance (Gehring et al., 2017).
        nn.init.normal_(self.conv.conv.weight, std=2 / math.sqrt(width * options.conv_kernel))

    def gate(self, x: Tensor, convolved: Tensor, voices: Tensor | None) -> Tensor:
        values, gates = convolved.chunk(2, dim=2)
        output: Tensor = KEEP_VARIANCE * (x + self.speaker(values, voices) * gates.sigmoid())
        return output


class _Centred(_Gated):
    def forward(self, x: Tensor, within: Tensor, voices: Tensor | None) -> Tensor:
        return self.gate(x, self.conv(self.dropout(x), within), voices)


class GatedStack(nn.Module):
    """Non-causal gated convolution blocks, between two linear layers."""

    def __init__(self, inputs: int, width: int, outputs: int, blocks: int, options: TtsOptions):
        super().__init__()
        self.input = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(_Centred(width, options) for _ in range(blocks))
        self.output = nn.Linear(width, outputs)

    def forward(self, x: Tensor, lengths: Tensor, voices: Tensor | None) -> Tensor:
        """Map (batch, time, inputs) to (batch, time, outputs)."""
        x, within = self.input(x), time_mask(lengths, x)
        for block in self.blocks:
            x = block(x, within, voices)
        output: Tensor = self.output(x)
        return output


class DecoderBlock(_Gated):
    """A causal convolution, and then attention with one head."""

    def __init__(self, options: TtsOptions) -> None:
        super().__init__(width := options.adim, options)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        # Equal projections of the positions make attention diagonal from the start.
        self.key.load_state_dict(self.query.state_dict())

    def project(self, keys: Tensor, values: Tensor) -> KeysValues:
        """Project the text, (batch, tokens, width)."""
        return KeysValues(self.key(keys)[:, None], self.value(values)[:, None])

    def forward(
        self,
        x: Tensor,
        kv_cache: Tensor | None,
        positions: Tensor,
        source: KeysValues,
        mask: Tensor,
        voices: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the output, the next call's cache, and attention (batch, 1, steps, tokens)."""
        fresh, reach = self.dropout(x), self.conv.reach
        seen = (
            F.pad(fresh, (0, 0, reach, 0))
            if kv_cache is None
            else torch.cat([kv_cache, fresh], dim=1)
        )
        x = self.gate(x, self.conv.unpadded(seen), voices)
        scores = self.query(x + positions)[:, None] @ source.keys.mT / math.sqrt(x.shape[2])
        weights = scores.masked_fill(~mask, -torch.inf).softmax(dim=3)
        context = self.output((weights @ source.values)[:, 0])
        return KEEP_VARIANCE * (x + context), seen[:, x.shape[1] :], weights


class _Converter(nn.Module):
    """Predicts the linear spectrogram. It has its own speaker embeddings, so it can train alone."""

    def __init__(self, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__()
        own, spectrogram = options.converter, corpus.spectrogram
        width, self.reads_mel = own.converter_chans, own.converter_input == "mel"
        self.voices = SpeakerEmbedding(options, corpus)
        self.upsample = (
            None if self.reads_mel else nn.Linear(options.adim, width * options.reduction_factor)
        )
        inputs = spectrogram.n_mels if self.reads_mel else width
        self.stack = GatedStack(inputs, width, spectrogram.bins, own.converter_layers, options)

    def forward(self, x: Tensor, frames: Tensor, speakers: Tensor) -> Tensor:
        """Map a mel spectrum, or the decoder's states, to logits (batch, frames, bins)."""
        if self.upsample is None:
            x = centred(x)
        else:
            x = self.upsample(x).view(len(x), -1, self.stack.input.in_features)
        logits: Tensor = self.stack(x, frames, self.voices(speakers))
        return logits


class DeepVoice3(AutoregressiveTts):
    """Deep Voice 3. `learnt` flags which are trained: the seq2seq part, and the converter."""

    learnt: Tensor
    key_rate: Tensor

    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(dictionary, options, corpus)
        width, self._part = options.adim, options.converter.train_part
        self.voices = SpeakerEmbedding(options, corpus)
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
        """Update `learnt`. Training only the decoder invalidates a converter of its states."""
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

    def encode(self, inputs: TextInput) -> Memory:
        voices, embedded = self.voices(inputs.speakers), self.embed(inputs.tokens)
        keys = self.encoder(embedded, inputs.lengths, voices)
        values = KEEP_VARIANCE * (keys + embedded)
        keys = keys + self._text_positions(keys, voices)
        sources = [block.project(keys, values) for block in self._blocks]
        return Memory(sources, key_mask(inputs.lengths, keys), voices)

    def _text_positions(self, keys: Tensor, voices: Tensor | None) -> Tensor:
        """Give each token the position of the step at which it is likely to be spoken."""
        positions = self.key_rate * torch.arange(keys.shape[1], device=keys.device)
        if self.pace is not None:
            positions = positions * 2 * self.pace(voices)[:, 0].to(positions.dtype).sigmoid()
        return sinusoids(positions.flatten(), keys.shape[2]).view(-1, *keys.shape[1:])

    def decode(self, x: Tensor, memory: Memory, cache: DecoderCache) -> DecoderOutput:
        steps = torch.arange(cache.position, cache.position + x.shape[1], device=x.device)
        positions, maps = sinusoids(steps, x.shape[2]), []
        mask = memory.mask if cache.window is None else memory.mask & cache.window
        for number, (block, source) in enumerate(zip(self._blocks, memory.sources, strict=True)):
            kv_cache = cache.layers.get(number)
            x, cache.layers[number], weights = block(
                x, kv_cache, positions, source, mask, memory.voices
            )
            maps.append(weights)
        return DecoderOutput(x, torch.cat(maps, dim=1))

    def _converted(self, decoded: DecoderOutput, frames: Tensor, speakers: Tensor) -> Tensor:
        x = self.mel_logits(decoded).sigmoid() if self.converter.reads_mel else decoded.states
        logits: Tensor = self.converter(x, frames, speakers)
        return logits

    def forward(self, batch: Batch) -> Loss:
        inputs, (mel, linear) = self.text_input_of(batch), self.targets(batch)
        if self._part == "converter" and self.converter.reads_mel:
            alone = self.linear_loss(self.converter(*mel, inputs.speakers), linear)
            return alone, {"loss_linear": alone}
        decoded = self.teacher_forced(inputs, mel)
        if self._part == "seq2seq":
            return self.decoder_loss(decoded, inputs, mel)
        second = self.linear_loss(self._converted(decoded, mel.lengths, inputs.speakers), linear)
        if self._part == "converter":
            return second, {"loss_linear": second}
        first, statistics = self.decoder_loss(decoded, inputs, mel)
        return first + second, statistics | {"loss_linear": second}

    def synthesise(self, inputs: TextInput, options: SynthesisOptions) -> SynthesisOutput:
        decoded, capped = self.generate(inputs, options)
        mel = self.mel_logits(decoded).sigmoid()
        if self.learnt[1]:
            linear = self._converted(decoded, whole_length(mel), inputs.speakers).sigmoid()
        else:
            linear = self.spectra.linear(mel)
        maps = {f"layer {n}": weights for n, weights in enumerate(decoded.attention[0], 1)}
        return SynthesisOutput(mel[0], linear[0], maps, capped)

    def convert(self, mel: Tensor, speaker: Tensor) -> Tensor:
        if not self.converter.reads_mel:
            return super().convert(mel, speaker)
        logits: Tensor = self.converter(mel[None], whole_length(mel[None]), speaker)
        return logits[0].sigmoid()
