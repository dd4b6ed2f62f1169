"""Input layers: from features or tokens to the Transformer's width, with positions."""

import torch
from torch import Tensor, nn

from espst.nets.positions import PositionalEncoding


class TokenEmbedding(nn.ModuleList):
    """Embeds tokens. It is a list so that its weight has ESPnet1's name, `0.weight`."""

    min_frames = 1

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

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return lengths


class LinearInput(nn.ModuleList):
    """Projects every frame. The Transformer's has a ReLU and the Conformer's has none."""

    min_frames = 1

    def __init__(
        self, features: int, positions: PositionalEncoding, dropout: float, relu: bool
    ) -> None:
        width = positions.width
        steps = [nn.Linear(features, width), nn.LayerNorm(width), nn.Dropout(dropout)]
        super().__init__([*steps, *([nn.ReLU()] if relu else []), positions])

    def project(self, features: Tensor) -> Tensor:
        """Map features (..., dims) to (..., width), before any positions."""
        for step in list(self)[:-1]:
            features = step(features)
        return features

    def forward(self, features: Tensor, start: int = 0) -> Tensor:
        output: Tensor = self[-1](self.project(features), start)
        return output

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return lengths


class Conv2dSubsampling(nn.Module):
    """Two unpadded 3x3 convolutions of stride 2, which keep about one frame in four."""

    min_frames = 7  # one output needs this many frames, and as many feature dimensions

    def __init__(self, features: int, channels: int, positions: PositionalEncoding) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            nn.Conv2d(1, channels, 3, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, 2),
            nn.ReLU(inplace=True),
        )
        bands = int(self.output_lengths(torch.tensor(features)))
        self.out = nn.Sequential(nn.Linear(channels * bands, positions.width), positions)

    def forward(self, features: Tensor) -> Tensor:
        """Map features (batch, frames, dims) to (batch, about frames / 4, width)."""
        # A channels-last image spares the convolutions from reordering their inputs and outputs.
        image = features.unsqueeze(3).permute(0, 3, 1, 2)
        output: Tensor = self.out(self.conv(image).transpose(1, 2).flatten(2))
        return output

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        """Count the outputs that see no padding, so that no utterance depends on its batch."""
        return ((lengths - 3) // 4).clamp(min=0)


InputLayer = TokenEmbedding | LinearInput | Conv2dSubsampling
