"""The pre-norm Transformer encoder and decoder, with ESPnet1's parameter names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.attention import KeysValues, MultiHeadAttention
from espst.nets.cached_decoder import CachedDecoder
from espst.nets.dropout import Dropout
from espst.nets.embedding import TokenEmbedding
from espst.nets.encoded import Encoded
from espst.nets.positions import PositionalEncoding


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
        # As rows, since autograd copies a view that is changed in place.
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
        normed = self.norm1(x)
        return self._finish(x, self.self_attn(normed, self.self_attn.project(normed), mask), scale)

    def look_back(self, x: Tensor, past: KeysValues | None) -> tuple[Tensor, KeysValues]:
        """Run causally, as in a language model, and return the keys and values too."""
        attended, own = self.self_attn.look_back(self.norm1(x), past)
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
        return self.look_back(x, None, source, mask)[0]

    def look_back(
        self, x: Tensor, past: KeysValues | None, source: KeysValues, mask: Tensor
    ) -> tuple[Tensor, KeysValues, Tensor]:
        """Return the output, the layer's own keys and values, and its queries to the source."""
        attended, own = self.self_attn.look_back(self.norm1(x), past)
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

    def scorer(self, encoded: Encoded) -> CachedDecoder:
        return CachedDecoder(self, encoded)

    def layers(self) -> Iterator[DecoderLayer]:
        return (layer for layer in self.decoders if isinstance(layer, DecoderLayer))

    def forward(self, tokens: Tensor, encoded: Encoded) -> Tensor:
        """Return the logits (batch, length, vocabulary) that follow tokens (batch, length)."""
        x, mask = self.embed(tokens), encoded.mask
        for layer in self.layers():
            x = layer(x, layer.src_attn.project(encoded.states), mask)
        return self.logits(x)

    def logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.output_layer(self.after_norm(x))
        return logits

    def source_attention(self, tokens: Tensor, encoded: Encoded) -> list[Tensor]:
        """Return each layer's weights over the encoder, (batch, heads, length, time)."""
        weights: list[Tensor] = []
        hooks = [
            layer.src_attn.register_forward_pre_hook(
                lambda attention, inputs: weights.append(attention.weights(*inputs))
            )
            for layer in self.layers()
        ]
        try:
            self(tokens, encoded)
        finally:
            for hook in hooks:
                hook.remove()
        return weights
