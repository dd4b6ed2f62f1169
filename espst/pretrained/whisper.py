"""Whisper (Radford et al., 2022), with its weights in our own Transformer layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.nets.dropout import Dropout
from espst.nets.encoder_output import EncoderOutput
from espst.nets.transformer import (
    Decoder,
    DecoderLayer,
    EncoderLayer,
    StackShape,
    TransformerScorer,
)
from espst.pretrained import whisper_encoder
from espst.pretrained.loading import import_transformers, load_weights, parsed_settings
from espst.pretrained.options import TuningOptions
from espst.pretrained.tuning import PretrainedModule, Settings
from espst.pretrained.vocabulary import DictionaryOutput, ExtendedEmbedding
from espst.search.forced_alignment import Floats, force_align
from espst.search.repetition import LoopBreaker
from espst.search.scorer import BeamSelection, Scorer

FRAME_SECONDS = 0.02

_MEDIAN_FRAMES = 7


class _Embedding(nn.Module):
    def __init__(self, theirs: Any, added: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.tokens = ExtendedEmbedding(theirs.embed_tokens, added)
        self.positions = theirs.embed_positions

    def forward(self, ids: Tensor, start: int = 0) -> Tensor:
        """A text that is longer than its table of positions stays at the last one."""
        table = self.positions.weight
        places = torch.arange(start, start + ids.shape[1], device=ids.device)
        embedded: Tensor = self.tokens(ids) + F.embedding(places.clamp(max=len(table) - 1), table)
        return embedded


def _ported(theirs: Any, heads: int, dropout: float) -> EncoderLayer | DecoderLayer:
    """Return a layer of ours with the modules of one of transformers'."""
    is_decoder, width = hasattr(theirs, "encoder_attn"), theirs.embed_dim
    shape = StackShape(
        layers=1, width=width, heads=heads, hidden=1, dropout=dropout, attention_dropout=0
    )
    with torch.device("meta"):
        layer = DecoderLayer(shape) if is_decoder else EncoderLayer(shape)
    attentions, forward = [(layer.self_attn, theirs.self_attn)], layer.feed_forward
    layer.norm1, layer.norm2 = theirs.self_attn_layer_norm, theirs.final_layer_norm
    if isinstance(layer, DecoderLayer):
        attentions.append((layer.src_attn, theirs.encoder_attn))
        layer.norm2, layer.norm3 = theirs.encoder_attn_layer_norm, theirs.final_layer_norm
    for ours, own in attentions:
        ours.linear_q, ours.linear_k, ours.linear_v = own.q_proj, own.k_proj, own.v_proj
        ours.linear_out = own.out_proj
    forward.w_1, forward.w_2, forward.activation = theirs.fc1, theirs.fc2, F.gelu
    forward.dropout = Dropout(0.0)
    return layer


def _ported_layers(stack: Any, heads: int, dropout: float) -> nn.ModuleList:
    return nn.ModuleList(_ported(own, heads, dropout) for own in stack.layers)


class _Decoder(Decoder):
    """It reads Whisper's own ids, and gives logits for our dictionary's."""

    def __init__(self, theirs: Any, config: Any, settings: Settings, dropout: float) -> None:
        nn.Module.__init__(self)
        output = nn.Linear(config.d_model, config.vocab_size, bias=False, device="meta")
        output.weight = theirs.embed_tokens.weight
        self.embed = _Embedding(theirs, settings["added"])  # type: ignore[assignment]
        self.decoders = _ported_layers(theirs, config.decoder_attention_heads, dropout)
        self.after_norm = theirs.layer_norm
        self.output_layer = DictionaryOutput(output, settings["added"], settings["rows"])  # type: ignore[assignment]


class Whisper(PretrainedModule):
    """Called on waveforms (batch, frames, 160) and their lengths, it is the encoder."""

    min_frames = 5

    def __init__(self, settings: str, tuning: TuningOptions, dropout: float) -> None:
        parsed, config = parsed_settings(settings)
        super().__init__(parsed)
        config.dropout = dropout
        theirs = load_weights(import_transformers().AutoModel, self.source, config).float()
        self.settings, self.config = parsed, theirs.config
        theirs.encoder.embed_positions.requires_grad_(False)
        heads = config.encoder_attention_heads
        theirs.encoder.layers = _ported_layers(theirs.encoder, heads, dropout)
        decoder = _Decoder(theirs.decoder, config, self.settings, dropout)
        self.model = nn.ModuleDict({"encoder": theirs.encoder, "decoder": decoder})
        self.tune(tuning)

    def stacks(self) -> Sequence[nn.ModuleList]:
        return [self.model.encoder.layers, self.model.decoder.decoders]

    @property
    def is_guessing(self) -> bool:
        """Whether it has languages to choose from, and has not been told which is spoken."""
        return bool(self.settings["languages"]) and self.settings["language"] is None

    def output_lengths(self, lengths: Tensor) -> Tensor:
        if not self.settings["padded"]:
            return (lengths + 1) // 2
        spared = (whisper_encoder.GROUP - 1) * whisper_encoder.group_counts(lengths)
        return (lengths.clamp(min=whisper_encoder.WINDOW) + 1) // 2 - spared

    def forward(self, waveforms: Tensor, lengths: Tensor) -> EncoderOutput:
        sounds = [own[:n].flatten() for own, n in zip(waveforms, lengths.tolist(), strict=True)]
        encoder, is_short = self.model.encoder, lengths <= whisper_encoder.WINDOW
        if self.settings["padded"] and is_short.all():
            groups = whisper_encoder.group_counts(lengths)
            return whisper_encoder.encode_padded(encoder, sounds, groups)
        if self.settings["padded"] and is_short.any():
            rows = zip(waveforms.split(1), lengths.split(1), strict=True)
            return EncoderOutput.joined([self(*own) for own in rows])
        states = whisper_encoder.encode(encoder, sounds, lambda outputs: [*outputs][-1])
        return EncoderOutput(pad_sequence(states, batch_first=True), self.output_lengths(lengths))

    def raw_log_probs(self, states: Tensor) -> Tensor:
        """Map the decoder's states (batch, width) to those of Whisper's own ids."""
        decoder = self.model.decoder
        logits: Tensor = decoder.output_layer.layer(decoder.after_norm(states))
        return logits.float().log_softmax(dim=1)

    def detect_languages(self, encoded: EncoderOutput) -> Tensor:
        """Return each utterance's language, as the token (batch,) for a decoder to start from."""
        ids = torch.tensor([*self.settings["languages"].values()]).to(encoded.states.device)
        first = ids.new_full((len(encoded.lengths), 1), self.settings["start"])
        states = self.model.decoder.states(first, encoded)[:, 0]
        return ids[self.raw_log_probs(states)[:, ids].argmax(dim=1)] + len(self.settings["rows"])


class Alignment(NamedTuple):
    """What Whisper makes of a text that is given.

    Attributes:
        times: each token's start and end in seconds, (tokens, 2).
        no_speech: the chance that nothing is said.
        log_probs: those of the tokens, (tokens,).
    """

    times: Floats | None
    no_speech: float
    log_probs: Floats


@dataclass(frozen=True, eq=False)
class PromptedWhisper:
    """Whisper's decoder for one task, which reads our dictionary's ids.

    Its first token stands for the whole prompt. An id beyond the dictionary names the language.
    """

    whisper: Whisper
    task: str

    def prompts(self, first: Tensor, encoded: EncoderOutput) -> Tensor:
        """Map the first tokens (batch,) to Whisper's ids (batch, length)."""
        settings, size = self.whisper.settings, len(self.whisper.settings["rows"])
        columns = [settings["start"], settings["no_timestamps"]]
        if settings["languages"]:
            language = settings["language"]
            if language is None and bool((first < size).any()):
                language = self.whisper.detect_languages(encoded) - size
            columns[1:1] = [
                (first - size).where(first >= size, 0 if language is None else language),
                settings[self.task],
            ]
        return torch.stack([torch.zeros_like(first) + own for own in columns], dim=1)

    def _inputs(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        rows = self.whisper.model.decoder.output_layer.rows
        return torch.cat([self.prompts(tokens[:, 0], encoded), rows[tokens[:, 1:]]], dim=1)

    def __call__(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        """Return the logits (batch, length, vocabulary) that follow tokens (batch, length)."""
        decoder = self.whisper.model.decoder
        states = decoder.states(self._inputs(tokens, encoded), encoded)
        logits: Tensor = decoder.logits(states[:, -tokens.shape[1] :])
        return logits

    def source_attention(self, tokens: Tensor, encoded: EncoderOutput) -> list[Tensor]:
        weights = self.whisper.model.decoder.source_attention(
            self._inputs(tokens, encoded), encoded
        )
        return [own[:, :, -tokens.shape[1] :] for own in weights]

    def scorer(self, encoded: EncoderOutput) -> Scorer:
        return LoopBreaker(_PromptedScorer(self, encoded))

    def align(self, tokens: Tensor, encoded: EncoderOutput, frames: int) -> Alignment:
        """Time one utterance's tokens (1, length), after their first, within its real frames."""
        settings, inputs = self.whisper.settings, self._inputs(tokens, encoded)
        states, weights = self.whisper.model.decoder.states_and_attention(inputs, encoded)
        own = slice(-tokens.shape[1], None), slice(frames)
        heads = torch.stack([weights[layer][0, head][own] for layer, head in settings["heads"]])
        scores = _standardised(heads.float().cpu().numpy())
        spans = force_align(np.pad(scores.T, ((0, 0), (1, 0))), range(1, len(scores) + 1))
        silence = self.whisper.raw_log_probs(states[:, 0])[0, settings["no_timestamps"] - 1]
        logits = self.whisper.model.decoder.logits(states[0, own[0]])[:-1].float()
        log_probs = -F.cross_entropy(logits, tokens[0, 1:], reduction="none")
        times = None if spans is None else FRAME_SECONDS * spans[:-1]
        return Alignment(times, float(silence.exp()), log_probs.cpu().numpy())


def _standardised(heads: Any) -> Any:
    """Map attention (heads, tokens, frames) to how much each token stands out at each frame."""
    heads = heads / heads.sum(axis=2, keepdims=True).clip(1e-20)
    heads = (heads - heads.mean(axis=1, keepdims=True)) / (heads.std(axis=1, keepdims=True) + 1e-10)
    padded = np.pad(heads, ((0, 0), (0, 0), (_MEDIAN_FRAMES // 2,) * 2), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _MEDIAN_FRAMES, axis=2)
    return np.sort(windows)[..., _MEDIAN_FRAMES // 2].mean(axis=0)  # faster than np.median


class _PromptedScorer:
    def __init__(self, decoder: PromptedWhisper, encoded: EncoderOutput) -> None:
        self._decoder, self._encoded = decoder, encoded
        self._rows = decoder.whisper.model.decoder.output_layer.rows
        self._scorer = TransformerScorer(decoder.whisper.model.decoder, encoded)
        self._has_begun = False

    def score(self, tokens: Tensor) -> Tensor:
        if self._has_begun:
            return self._scorer.score(self._rows[tokens])
        self._has_begun = True
        for column in self._decoder.prompts(tokens[:, 0], self._encoded).split(1, dim=1):
            scores = self._scorer.score(column)
        scores[..., -1] = -torch.inf  # an empty text would win any beam search; silence has a test
        return scores

    def select(self, selection: BeamSelection) -> None:
        self._scorer.select(selection)
