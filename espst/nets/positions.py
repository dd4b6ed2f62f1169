"""Positional encodings, the last step of every input layer."""

import math

import torch
from torch import Tensor, nn

from espst.nets.dropout import Dropout


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Encode positions (time,) as (time, width) (Vaswani et al., 2017, section 3.5)."""
    exponents = torch.arange(0, width, 2, device=positions.device, dtype=torch.float32)
    angles = positions[:, None].float() * torch.exp(exponents * (-math.log(10000) / width))
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class PositionalEncoding(nn.Module):
    """Scales by sqrt(width) and adds sinusoids."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """Encode x (batch, time, width), whose first frame is at position `start`."""
        positions = torch.arange(start, start + x.shape[1], device=x.device)
        encoded: Tensor = self.dropout(self.combine(x, positions))
        return encoded

    def combine(self, x: Tensor, positions: Tensor) -> Tensor:
        return torch.add(sinusoids(positions, self.width), x, alpha=self.width**0.5)


class ScaledPositionalEncoding(PositionalEncoding):
    """Learns the sinusoids' weight, and leaves the input unscaled (Li et al., 2019)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.alpha = nn.Parameter(torch.tensor(1.0))

    def combine(self, x: Tensor, positions: Tensor) -> Tensor:
        return x + self.alpha * sinusoids(positions, self.width)


class NoPositions(PositionalEncoding):
    """Scales the input but adds no positions, for relative attention or a model without them."""

    def __init__(self, width: int, dropout: float, scale: float) -> None:
        super().__init__(width, dropout)
        self.scale = scale

    def combine(self, x: Tensor, positions: Tensor) -> Tensor:
        return x * self.scale
