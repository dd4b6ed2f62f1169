"""Transformer-TTS (Li et al., 2019)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.nets.attention import KeysValues
from espst.nets.positions import ScaledPositionalEncoding
from espst.nets.transformer import DecoderLayer, EncoderLayer, StackShape
from espst.text.dictionary import Dictionary
from espst.tts.autoregressive import AutoregressiveTts, DecoderCache, DecoderOutput, Memory
from espst.tts.layers import (
    Postnet,
    SpeakerBias,
    SpeakerEmbedding,
    TextEncoder,
    stack_shape,
    whole_length,
)
from espst.tts.model import Loss, SynthesisOutput, TextInput
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions


class _AligningLayer(nn.Module):
    """A decoder layer that also returns its keys and values, and its weights over the text."""

    def __init__(self, shape: StackShape) -> None:
        super().__init__()
        self.layer = DecoderLayer(shape)

    def forward(
        self, x: Tensor, kv_cache: KeysValues | None, source: KeysValues, mask: Tensor
    ) -> tuple[Tensor, KeysValues, Tensor]:
        x, own, queries = self.layer.forward_cached(x, kv_cache, source, mask)
        return x, own, self.layer.src_attn.weights(queries, source, mask)


class TransformerTts(AutoregressiveTts):
    _unguided: Tensor

    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(dictionary, options, corpus)
        shape = stack_shape(options, options.dlayers, options.stacks.dunits)
        self.voices = SpeakerEmbedding(options, corpus)
        self.encoder = TextEncoder(len(dictionary), options, EncoderLayer)
        self.positions = ScaledPositionalEncoding(shape.width, shape.dropout)
        self.speaker = SpeakerBias(options, shape.width)
        self._layers = [_AligningLayer(shape) for _ in range(shape.layers)]
        self.decoders = nn.ModuleList(self._layers)
        self.after_norm = shape.norm()
        self.postnet = Postnet.optional(options, corpus)
        guided = torch.zeros(shape.layers, shape.heads, dtype=torch.bool)
        guided[-options.autoregressive.guided_layers :, : options.autoregressive.guided_heads] = (
            True
        )
        self.guided = guided.flatten().nonzero()[:, 0].tolist()
        self.register_buffer("_unguided", ~guided[..., None, None], persistent=False)

    def layers(self) -> list[nn.Module]:
        return [*self.encoder.layers(), *self._layers, *filter(None, [self.postnet])]

    def curves(self) -> Mapping[str, Sequence[str]]:
        losses = [*self.decoder_losses(), *["loss_postnet"] * (self.postnet is not None)]
        return {"loss_parts": losses, "alpha": ["encoder_alpha", "decoder_alpha"]}

    def encode(self, inputs: TextInput) -> Memory:
        voices = self.voices(inputs.speakers)
        encoded = self.encoder(inputs, voices)
        sources = [own.layer.src_attn.project(encoded.states) for own in self._layers]
        return Memory(sources, encoded.mask, voices)

    def decode(self, x: Tensor, memory: Memory, cache: DecoderCache) -> DecoderOutput:
        x, maps = self.speaker(self.positions(x, cache.position), memory.voices), []
        for number, (layer, source) in enumerate(zip(self._layers, memory.sources, strict=True)):
            mask = memory.mask
            if cache.window is not None:
                mask = mask & (cache.window | self._unguided[number])
            x, cache.layers[number], weights = layer(x, cache.layers.get(number), source, mask)
            maps.append(weights)
        return DecoderOutput(self.after_norm(x), torch.cat(maps, dim=1))

    def forward(self, batch: Batch) -> Loss:
        inputs, (mel, _) = self.text_input_of(batch), self.targets(batch)
        decoded = self.teacher_forced(inputs, mel)
        loss, statistics = self.decoder_loss(decoded, inputs, mel)
        if self.postnet is not None:
            refined = self.postnet(self.mel_logits(decoded), mel.lengths)
            statistics["loss_postnet"] = self.mel_loss(refined, mel)
            loss = loss + statistics["loss_postnet"]
        alphas = {"encoder_alpha": self.encoder.positions, "decoder_alpha": self.positions}
        return loss, statistics | {name: own.alpha.clone() for name, own in alphas.items()}

    def synthesise(self, inputs: TextInput, options: SynthesisOptions) -> SynthesisOutput:
        decoded, capped = self.generate(inputs, options)
        logits = self.mel_logits(decoded)
        if self.postnet is not None:
            logits = self.postnet(logits, whole_length(logits))
        mel, heads = logits[0].sigmoid(), self.options.stacks.aheads
        maps = {head_name(n, heads): decoded.attention[0, n] for n in self.guided}
        return SynthesisOutput(mel, self.spectra.linear(mel), maps, capped)


def head_name(number: int, heads: int) -> str:
    """Name a head by its layer. `number` counts the heads of all the layers, from 0."""
    return f"layer {number // heads + 1}, head {number % heads + 1}"
