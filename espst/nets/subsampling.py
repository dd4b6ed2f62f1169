"""The convolutional input layer, which subsamples time by about 4."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.embedding import InputLayer
from espst.nets.positions import PositionalEncoding

_BLOCK = 1 << 20  # elements of the first layer's output that exist at once; they fit in the cache
_THIN = 32  # channels, up to which the matmuls' wide windows cost more than they save in float32
_PIECE = 128  # frames, in decoding; a multiple of the stride


def _hidden_blocks(windows: Tensor, first: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield blocks of rows, with the first layer's output for each, (rows, 9 C)."""
    size = _BLOCK // len(first) + 1
    for start in range(0, len(windows), size):
        rows = slice(start, start + size)
        yield rows, (windows[rows] @ first.T).relu_()


class _TwoLayers(torch.autograd.Function):
    """Both subsampling convolutions as blockwise matmuls, for training on a CPU.

    The first layer's output is the model's largest tensor and the cheapest to compute, so it is
    recomputed in the backward pass. PyTorch's CPU kernel for the weight gradient is five times
    slower than these matmuls.
    """

    @staticmethod
    def forward(ctx: Any, windows: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """Map windows (rows, 50) by weights (9 C, 50) and (D, 9 C) to (rows, D)."""
        ctx.save_for_backward(windows, first, second)
        output = windows.new_empty(len(windows), len(second))
        for rows, hidden in _hidden_blocks(windows, first):
            torch.mm(hidden, second.T, out=output[rows])
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        windows, first, second = ctx.saved_tensors
        of_windows = torch.empty_like(windows) if ctx.needs_input_grad[0] else None
        of_first, of_second = torch.zeros_like(first), torch.zeros_like(second)
        for rows, hidden in _hidden_blocks(windows, first):
            of_second.addmm_(gradient[rows].T, hidden)
            of_hidden = torch.ops.aten.threshold_backward(gradient[rows] @ second, hidden, 0)
            of_first.addmm_(of_hidden.T, windows[rows])
            if of_windows is not None:
                of_windows[rows] = of_hidden @ first
        return of_windows, of_first, of_second


class Conv2dSubsampling(InputLayer):
    """Two unpadded 3x3 convolutions of stride 2."""

    min_frames = 7  # one output needs this many frames, and as many feature dimensions

    def __init__(
        self, features: int, channels: tuple[int, int], positions: PositionalEncoding
    ) -> None:
        super().__init__()
        first, second = channels
        self._is_thin = second <= _THIN
        self.conv = nn.Sequential(
            nn.Conv2d(1, first, 3, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(first, second, 3, 2),
            nn.ReLU(inplace=True),
        )
        bands = int(self.output_lengths(torch.tensor(features)))
        self.out = nn.Sequential(nn.Linear(second * bands, positions.width), positions)

    def forward(self, features: Tensor) -> Tensor:
        """Map features (batch, frames, dims) to (batch, about frames / 4, width)."""
        if features.is_cpu and not torch.is_grad_enabled():
            convolved = self._by_pieces(features)
        elif features.is_cpu and (not self._is_thin or torch.is_autocast_enabled("cpu")):
            convolved = self._by_matmuls(features)
        else:
            convolved = self._by_convolutions(features).flatten(2)
        output: Tensor = self.out(convolved)
        return output

    def _by_pieces(self, features: Tensor) -> Tensor:
        """Pieces stay in the cache, and share one kernel, which is slow to make."""
        starts = range(0, features.shape[1] - self.min_frames + 1, _PIECE)
        pieces = (own[None, start : start + _PIECE + 3] for own in features for start in starts)
        joined = torch.cat([self._by_convolutions(own)[0] for own in pieces])
        return joined.reshape(len(features), len(joined) // len(features), -1)

    def _by_convolutions(self, features: Tensor) -> Tensor:
        """Return (batch, about frames / 4, channels, bands)."""
        # A channels-last image spares the convolutions from reordering their inputs and outputs.
        image: Tensor = self.conv(features.unsqueeze(3).permute(0, 3, 1, 2))
        return image.transpose(1, 2)

    def _by_matmuls(self, features: Tensor) -> Tensor:
        is_mixed = torch.is_autocast_enabled("cpu")
        dtype = torch.get_autocast_dtype("cpu") if is_mixed else features.dtype
        first, first_bias, second, second_bias = (own.to(dtype) for own in self.conv.parameters())
        # Each output sees a window of 7 x 7 inputs, in which the first kernel has nine places.
        windows = features.to(dtype).unfold(1, 7, 4).unfold(2, 7, 4)
        places = [(left, 4 - left, top, 4 - top) for top in (0, 2, 4) for left in (0, 2, 4)]
        placed = torch.cat([F.pad(first, margins).flatten(1) for margins in places])
        rows = windows.reshape(-1, 49)
        output: Tensor = _TwoLayers.apply(  # type: ignore[no-untyped-call]
            torch.cat([rows, rows.new_ones(len(rows), 1)], dim=1),  # the ones add the bias
            torch.cat([placed, first_bias.repeat(9)[:, None]], dim=1),
            second.permute(0, 2, 3, 1).flatten(1),
        )
        by_channel = output.add_(second_bias).view(*windows.shape[:3], -1).mT
        return by_channel.flatten(2).relu()

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        """Count the outputs that see no padding, so that no utterance depends on its batch."""
        return ((lengths - 3) // 4).clamp(min=0)
