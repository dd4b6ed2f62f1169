"""The recurrent attention decoder (Chan et al., 2016), with ESPnet1's parameter names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from espst.nets.encoder_output import EncoderOutput
from espst.nets.rnn_attention import Attention, AttentionState, Source
from espst.search.scorer import BeamSelection


@dataclass(frozen=True, kw_only=True)
class RnnDecoderShape:
    """Decoder sizes. `width` is the encoder's; `context_residual` adds context to the output."""

    lstm: bool
    layers: int
    units: int
    width: int
    dropout: float
    context_residual: bool


class State(NamedTuple):
    """Each layer's output (and an LSTM's cell), each (utterances, beam, units)."""

    layers: list[tuple[Tensor, ...]]
    memory: AttentionState

    def select(self, selection: BeamSelection) -> "State":
        layers = [tuple(map(selection.of, layer)) for layer in self.layers]
        return State(layers, tuple(map(selection.of, self.memory)))


class Step(NamedTuple):
    """The output layer's input (utterances, beam, size), attention weights, and the new state."""

    features: Tensor
    weights: Tensor
    state: State


class RnnDecoder(nn.Module):
    """An attention RNN decoder. `sampling` is the probability of scheduled sampling."""

    def __init__(self, tokens: int, attention: Attention, shape: RnnDecoderShape) -> None:
        super().__init__()
        cell = nn.LSTMCell if shape.lstm else nn.GRUCell
        inputs = [shape.units + shape.width] + [shape.units] * (shape.layers - 1)
        self.embed = nn.Embedding(tokens, shape.units)
        self.decoder = nn.ModuleList(cell(size, shape.units) for size in inputs)
        self.output = nn.Linear(shape.units + shape.width * shape.context_residual, tokens)
        self.att = nn.ModuleList([attention])
        self.dropout = nn.Dropout(shape.dropout)
        self.shape = shape
        self.sampling = 0.0

    @property
    def table(self) -> nn.Embedding:
        return self.embed

    @property
    def output_layer(self) -> nn.Linear:
        return self.output

    def start(self, encoded: EncoderOutput) -> tuple[Source, State]:
        attention = self.att[0]
        assert isinstance(attention, Attention)
        source = attention.prepare(encoded)
        zeros = encoded.states.new_zeros(len(encoded.lengths), 1, self.shape.units)
        layers = [(zeros,) * (1 + self.shape.lstm)] * self.shape.layers
        return source, State(layers, attention.initial_state(source))

    def step(self, embedded: Tensor, source: Source, state: State) -> Step:
        """Run one step on each hypothesis's embedded token, (utterances, beam, units)."""
        query = self.dropout(state.layers[0][0])
        context, weights, memory = self.att[0](source, query, state.memory)
        x, layers = torch.cat([self.dropout(embedded), context], dim=2), []
        for cell, before in zip(self.decoder, state.layers, strict=True):
            flat = tuple(part.flatten(0, 1) for part in before)
            rows = x.flatten(0, 1)
            after = cell(rows, flat) if self.shape.lstm else (cell(rows, *flat),)
            layers.append(tuple(part.unflatten(0, x.shape[:2]) for part in after))
            x = self.dropout(layers[-1][0])
        features = torch.cat([x, context], dim=2) if self.shape.context_residual else x
        return Step(features, weights, State(layers, memory))

    def _steps(self, tokens: Tensor, encoded: EncoderOutput) -> Iterator[Step]:
        source, state = self.start(encoded)
        step = None
        for embedded in self.embed(tokens).split(1, dim=1):
            if step and self.training and self.sampling and torch.rand(()) < self.sampling:
                embedded = self.embed(self.output(step.features.detach()).argmax(dim=2))
            step = self.step(embedded, source, state)
            state = step.state
            yield step

    def forward(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        """Return the logits (batch, length, vocabulary) that follow tokens (batch, length)."""
        features = torch.cat([step.features for step in self._steps(tokens, encoded)], dim=1)
        logits: Tensor = self.output(features)
        return logits

    def source_attention(self, tokens: Tensor, encoded: EncoderOutput) -> list[Tensor]:
        """Return the one layer's weights over the encoder, (batch, heads, length, time)."""
        weights = torch.cat([step.weights for step in self._steps(tokens, encoded)], dim=1)
        return [weights.transpose(1, 2)]

    def scorer(self, encoded: EncoderOutput) -> "RnnScorer":
        return RnnScorer(self, encoded)


class RnnScorer:
    """A recurrent decoder as a scorer for the beam search."""

    def __init__(self, decoder: RnnDecoder, encoded: EncoderOutput) -> None:
        self._decoder = decoder
        self._source, self._state = decoder.start(encoded)

    def score(self, tokens: Tensor) -> Tensor:
        decoder = self._decoder
        features, _, self._state = decoder.step(decoder.embed(tokens), self._source, self._state)
        logits: Tensor = decoder.output(features)
        return logits.float().log_softmax(dim=2)

    def select(self, selection: BeamSelection) -> None:
        self._state = self._state.select(selection)
        if len(selection.utterances) < len(self._source.mask):
            self._source = self._source.select(selection.utterances)
