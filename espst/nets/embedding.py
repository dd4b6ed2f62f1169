"""Input layers: from features or tokens to the Transformer's width, with positions."""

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
