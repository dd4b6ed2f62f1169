"""Input layers: from features or tokens to the Transformer's width, with positions."""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.dropout import Dropout
from espst.nets.positions import PositionalEncoding


class InputLayer(nn.Module):
    """Base of input layers. With `takes_lengths`, `forward` also gets the input lengths."""

    min_frames = 1
    takes_lengths = False

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return lengths


class TokenEmbedding(nn.ModuleList, InputLayer):
    """Embeds tokens. It is a list so that its weight has ESPnet1's name, `0.weight`."""

    def __init__(
        self, tokens: int, positions: PositionalEncoding, padding: int | None = None
    ) -> None:
        super().__init__([nn.Embedding(tokens, positions.width, padding), positions])

    @property
    def table(self) -> nn.Embedding:
        assert isinstance(self[0], nn.Embedding)
        return self[0]

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        """Map tokens (batch, length), or a column of unit ids, to (batch, length, width)."""
        embedded: Tensor = self[1](self.table(tokens.flatten(1).long()), start)
        return embedded

    def expected(self, posteriors: Tensor) -> Tensor:
        """Return the expected embeddings under posteriors (batch, length, vocabulary)."""
        embedded: Tensor = self[1](posteriors @ self.table.weight)
        return embedded


class NgramEmbedding(TokenEmbedding):
    """Adds to each token the embeddings of the n-grams that end with it (Clark et al., 2022).

    A model of letters then learns a word from a few examples. The n-grams are hashed into
    `buckets`, by codes that stay with their tokens when a dictionary changes.
    """

    ORDERS = (3, 4, 5, 7)
    codes: Tensor

    def __init__(self, tokens: int, positions: PositionalEncoding, buckets: int) -> None:
        super().__init__(tokens, positions)
        self.register_buffer("codes", torch.randint(1, 2**20, (tokens,)))
        # Zeros, so that an n-gram that training never saw says nothing.
        self.ngrams = nn.Parameter(torch.zeros(buckets, positions.width))

    def ignore_accents(self, tokens: Sequence[str]) -> None:
        """Tones are what a recogniser most often gets wrong. A letter's own row still has them."""
        bare = (re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", own)) for own in tokens)
        self.codes.copy_(torch.tensor([1 + zlib.crc32(own.encode()) % 2**20 for own in bare]))

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        tokens = tokens.flatten(1).long()
        embedded: Tensor = self[1](self.table(tokens) + self._ngrams(tokens), start)
        return embedded

    def expected(self, posteriors: Tensor) -> Tensor:
        ngrams = self._ngrams(posteriors.argmax(dim=2))
        embedded: Tensor = self[1](posteriors @ self.table.weight + ngrams)
        return embedded

    def _ngrams(self, tokens: Tensor) -> Tensor:
        """Map (batch, length) to (batch, length, width)."""
        hashes = [codes := self.codes[tokens]]
        while len(hashes) < self.ORDERS[-1]:
            hashes.append((F.pad(hashes[-1], (1, -1)) * 1_000_003 + codes) % (2**31 - 1))
        rows = torch.stack([hashes[n - 1] for n in self.ORDERS], dim=2) % len(self.ngrams)
        return F.embedding(rows, self.ngrams).sum(dim=2)


class LinearInput(nn.ModuleList, InputLayer):
    """Projects every frame. The Transformer's has a ReLU and the Conformer's has none."""

    def __init__(
        self, features: int, positions: PositionalEncoding, dropout: float, relu: bool
    ) -> None:
        width = positions.width
        steps = [nn.Linear(features, width), nn.LayerNorm(width), Dropout(dropout)]
        super().__init__([*steps, *([nn.ReLU()] if relu else []), positions])

    def project(self, features: Tensor) -> Tensor:
        """Map features (..., dims) to (..., width), before any positions."""
        for step in list(self)[:-1]:
            features = step(features)
        return features

    def forward(self, features: Tensor, start: int = 0) -> Tensor:
        output: Tensor = self[-1](self.project(features), start)
        return output


class NoInput(nn.Identity, InputLayer):
    """An identity input layer, for an encoder that reads another encoder's states."""
