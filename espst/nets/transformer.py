"""The pre-norm Transformer encoder and decoder, with ESPnet1's parameter names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets import beam_attention
from espst.nets.attention import KeysValues, MultiHeadAttention, additive, attend, project_each
from espst.nets.dropout import Dropout
from espst.nets.embedding import TokenEmbedding
from espst.nets.encoder_output import EncoderOutput
from espst.nets.kv_cache import KvCache
from espst.nets.positions import PositionalEncoding
from espst.nets.shared_input import apply_each
from espst.search.scorer import BeamSelection


@dataclass(frozen=True, kw_only=True)
class StackShape:
    """The sizes of an encoder or a decoder."""

    layers: int
    width: int
    heads: int
    hidden: int
    dropout: float
    attention_dropout: float
    stochastic_depth: float = 0.0

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.layers, self.width, self.heads, self.hidden

    def attention(self) -> MultiHeadAttention:
        return MultiHeadAttention(self.width, self.heads, self.attention_dropout)

    def norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.width, eps=1e-12)


class FeedForward(nn.Module):
    def __init__(self, shape: StackShape, activation: Callable[[Tensor], Tensor] = F.relu) -> None:
        super().__init__()
        self.activation = activation
        self.w_1 = nn.Linear(shape.width, shape.hidden)
        self.w_2 = nn.Linear(shape.hidden, shape.width)
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor) -> Tensor:
        # Flatten first, since autograd copies a view that is modified in place.
        hidden: Tensor = self.w_1(x.flatten(0, -2))
        if self.activation is not F.relu:
            output: Tensor = self.w_2(self.dropout(self.activation(hidden)))
        elif self.dropout.draws_masks(hidden):
            # ReLU passes no gradient through a zero, so autograd need not see or keep the mask.
            hidden.detach().mul_(self.dropout.mask(hidden))
            weight, scale = self.w_2.weight.T, self.dropout.scale
            output = torch.addmm(self.w_2.bias, hidden.relu_(), weight, alpha=scale)
        else:
            output = self.w_2(self.dropout(hidden.relu_()))
        return output.view(x.shape)


class EncoderLayer(nn.Module):
    def __init__(self, shape: StackShape) -> None:
        super().__init__()
        self.self_attn = shape.attention()
        self.feed_forward = FeedForward(shape)
        self.norm1 = shape.norm()
        self.norm2 = shape.norm()
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor, mask: Tensor, scale: float = 1.0) -> Tensor:
        """Map x (batch, time, width) to the same shape. `scale` weighs the residual branches."""
        attention = self.self_attn
        return self._finish(x, attention.mix(*attention.project_own(self.norm1(x)), mask), scale)

    def forward_cached(self, x: Tensor, kv_cache: KeysValues | None) -> tuple[Tensor, KeysValues]:
        """Run causally, as in a language model, and return the keys and values too."""
        attended, own = self.self_attn.forward_cached(self.norm1(x), kv_cache)
        return self._finish(x, attended), own

    def _finish(self, x: Tensor, attended: Tensor, scale: float = 1.0) -> Tensor:
        x = x.add(self.dropout(attended), alpha=scale)
        return x.add(self.dropout(self.feed_forward(self.norm2(x))), alpha=scale)


class DecoderLayer(nn.Module):
    def __init__(self, shape: StackShape) -> None:
        super().__init__()
        self.self_attn = shape.attention()
        self.src_attn = shape.attention()
        self.feed_forward = FeedForward(shape)
        self.norm1 = shape.norm()
        self.norm2 = shape.norm()
        self.norm3 = shape.norm()
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
        """Map x (batch, length, width) to the same shape."""
        return self.forward_cached(x, None, source, mask)[0]

    def forward_cached(
        self, x: Tensor, kv_cache: KeysValues | None, source: KeysValues, mask: Tensor
    ) -> tuple[Tensor, KeysValues, Tensor]:
        """Return the output, the layer's own keys and values, and its queries to the source."""
        attended, own = self.self_attn.forward_cached(self.norm1(x), kv_cache)
        x = x + self.dropout(attended)
        queries = self.norm2(x)
        x = x + self.dropout(self.src_attn(queries, source, mask))
        return x + self.dropout(self.feed_forward(self.norm3(x))), own, queries


class Decoder(nn.Module):
    def __init__(self, tokens: int, shape: StackShape) -> None:
        super().__init__()
        self.embed = TokenEmbedding(tokens, PositionalEncoding(shape.width, shape.dropout))
        self.decoders = nn.ModuleList(DecoderLayer(shape) for _ in range(shape.layers))
        self.after_norm = shape.norm()
        self.output_layer = nn.Linear(shape.width, tokens)
        self.sizes = shape.sizes

    @property
    def table(self) -> nn.Embedding:
        return self.embed.table

    def scorer(self, encoded: EncoderOutput) -> "TransformerScorer":
        return TransformerScorer(self, encoded)

    def layers(self) -> Iterator[DecoderLayer]:
        return (layer for layer in self.decoders if isinstance(layer, DecoderLayer))

    def sources(self, encoded: EncoderOutput) -> Iterator[KeysValues]:
        """Yield each layer's keys and values of the encoder's states."""
        return project_each([layer.src_attn for layer in self.layers()], encoded.states)

    def forward(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        """Return the logits (batch, length, vocabulary) that follow tokens (batch, length)."""
        return self.logits(self.states(tokens, encoded))

    def states(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        """Return the last layer's output, (batch, length, width)."""
        x: Tensor = self.embed(tokens)
        mask = encoded.mask
        for layer, source in zip(self.layers(), self.sources(encoded), strict=True):
            x = layer(x, source, mask)
        return x

    def logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.output_layer(self.after_norm(x))
        return logits

    def source_attention(self, tokens: Tensor, encoded: EncoderOutput) -> list[Tensor]:
        """Return each layer's weights over the encoder, (batch, heads, length, time)."""
        return self.states_and_attention(tokens, encoded)[1]

    def states_and_attention(
        self, tokens: Tensor, encoded: EncoderOutput
    ) -> tuple[Tensor, list[Tensor]]:
        x, mask, weights = self.embed(tokens), encoded.mask, []
        for layer, source in zip(self.layers(), self.sources(encoded), strict=True):
            x, _, queries = layer.forward_cached(x, None, source, mask)
            weights.append(layer.src_attn.weights(queries, source, mask))
        return x, weights


class TransformerScorer:
    """The decoder as a beam search scorer. Linear layers run only on live rows (live, width).

    Attention runs on a grid (utterances, beam), since hypotheses share their utterance's keys.
    """

    def __init__(self, decoder: Decoder, encoded: EncoderOutput) -> None:
        self._decoder = decoder
        projected = decoder.sources(encoded)
        self._sources = [KeysValues(*(t.contiguous() for t in source)) for source in projected]
        self._mask = additive(encoded.mask, self._sources[0].keys.dtype)
        self._cache = KvCache(self._sources)
        self._live: Tensor | None = None
        self._position = 0

    def score(self, tokens: Tensor) -> Tensor:
        """Map tokens (utterances, beam) to log-probabilities (utterances, beam, vocabulary)."""
        self._grid = tokens.shape
        x = self._decoder.embed(self._rows(tokens[..., None]), self._position)[:, 0]
        mask = additive(self._cache.open_slots(), self._mask.dtype)
        if tokens.shape[1] > 1 and beam_attention.suits(tokens.shape[1], self._sources[0]):
            self._sources = [*map(beam_attention.laid_out, self._sources)]
        for index, layer in enumerate(self._decoder.layers()):
            own, other = layer.self_attn, layer.src_attn
            queries, *pair = apply_each((own.linear_q, own.linear_k, own.linear_v), layer.norm1(x))
            latest = KeysValues(*(own.split(self._spread(rows)) for rows in pair))
            x += self._attend(own, queries, self._cache.extended(index, latest), mask)
            queries = other.linear_q(layer.norm2(x))
            x += self._attend(other, queries, self._sources[index], self._mask)
            x += layer.feed_forward(layer.norm3(x))
        self._position += 1
        logits = self._decoder.logits(x).float()
        return self._spread(torch.log_softmax(logits, dim=1, out=logits))

    def _attend(
        self, attention: MultiHeadAttention, rows: Tensor, source: KeysValues, mask: Tensor
    ) -> Tensor:
        queries = attention.split(self._spread(rows))
        is_small = beam_attention.suits(self._grid[1], source)
        mixed = (beam_attention.attend if is_small else attend)(queries, source, mask)
        output: Tensor = attention.linear_out(self._rows(mixed.transpose(1, 2).flatten(2)))
        return output

    def _rows(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self._live is None else rows.index_select(0, self._live)

    def _spread(self, rows: Tensor) -> Tensor:
        if self._live is not None:
            grid = rows.new_zeros(self._grid.numel(), rows.shape[1])
            rows = grid.index_copy_(0, self._live, rows)
        return rows.view(*self._grid, -1)

    def select(self, selection: BeamSelection) -> None:
        self._cache.select(selection)
        self._live = selection.live
        if len(selection.utterances) < len(self._mask):
            self._mask = self._mask[selection.utterances]
            self._sources = [source.select(selection.utterances) for source in self._sources]
