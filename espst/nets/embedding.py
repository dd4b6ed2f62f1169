"""Input layers: from features or tokens to the Transformer's width, with positions."""

import math

import torch
from torch import Tensor, nn


class PositionalEncoding(nn.Module):
    """Scales by sqrt(width) and adds sinusoids (Vaswani et al., 2017, section 3.5)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """Encode x (batch, time, width), whose first frame is at position `start`."""
        positions = torch.arange(start, start + x.shape[1], device=x.device, dtype=torch.float32)
        exponents = torch.arange(0, self.width, 2, device=x.device, dtype=torch.float32)
        angles = positions[:, None] * torch.exp(exponents * (-math.log(10000) / self.width))
        sinusoids = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        encoded: Tensor = self.dropout(
            torch.add(sinusoids[:, : self.width], x, alpha=self.width**0.5)
        )
        return encoded


class TokenEmbedding(nn.ModuleList):
    """Embeds tokens. It is a list so that its weight has ESPnet1's name, `0.weight`."""

    def __init__(self, tokens: int, width: int, dropout: float, padding: int | None = None) -> None:
        super().__init__([nn.Embedding(tokens, width, padding), PositionalEncoding(width, dropout)])

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        """Map tokens (batch, length) to (batch, length, width)."""
        embedded: Tensor = self[1](self[0](tokens), start)
        return embedded

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return lengths


class Conv2dSubsampling(nn.Module):
    """Two unpadded 3x3 convolutions of stride 2, which keep about one frame in four."""

    MIN_SIZE = 7  # frames, and feature dimensions, that one output needs

    def __init__(self, features: int, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            nn.Conv2d(1, channels, 3, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, 2),
            nn.ReLU(inplace=True),
        )
        bands = int(self.output_lengths(torch.tensor(features)))
        self.out = nn.Sequential(
            nn.Linear(channels * bands, width), PositionalEncoding(width, dropout)
        )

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
