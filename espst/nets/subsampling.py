"""The convolutional input layer, which subsamples time by about 4."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.embedding import InputLayer
from espst.nets.positions import PositionalEncoding

_BLOCK = 1 << 20  # elements of the first layer's output that exist at once; they fit in the cache


def _hidden_blocks(patches: Tensor, first: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield some rows of patches (rows, 9, 10), with the first layer's outputs (rows, 9 C)."""
    size = _BLOCK // (9 * len(first)) + 1
    for start in range(0, len(patches), size):
        rows = slice(start, start + size)
        yield rows, (patches[rows] @ first.T).relu_().flatten(1)


class _TwoLayers(torch.autograd.Function):
    """Both subsampling convolutions as blockwise matmuls, for training on a CPU.

    The first layer's output is the model's largest tensor and the cheapest to compute, so it is
    recomputed in the backward pass. PyTorch's CPU kernel for the weight gradient is five times
    slower than these matmuls.
    """

    @staticmethod
    def forward(ctx: Any, patches: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """Map patches (rows, 9, 10) by weights (C, 10) and (D, 9 C) to (rows, D)."""
        ctx.save_for_backward(patches, first, second)
        output = patches.new_empty(len(patches), len(second))
        for rows, hidden in _hidden_blocks(patches, first):
            torch.mm(hidden, second.T, out=output[rows])
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        patches, first, second = ctx.saved_tensors
        of_patches = torch.empty_like(patches) if ctx.needs_input_grad[0] else None
        of_first, of_second = first.new_zeros(first.T.shape), torch.zeros_like(second)
        for rows, hidden in _hidden_blocks(patches, first):
            of_second.addmm_(gradient[rows].T, hidden)
            of_hidden = torch.ops.aten.threshold_backward(gradient[rows] @ second, hidden, 0)
            of_first.addmm_(patches[rows].flatten(0, 1).T, of_hidden.view(-1, len(first)))
            if of_patches is not None:
                of_patches[rows] = of_hidden.view(len(hidden), 9, -1) @ first
        return of_patches, of_first.T, of_second


class Conv2dSubsampling(InputLayer):
    """Two unpadded 3x3 convolutions of stride 2."""

    min_frames = 7  # one output needs this many frames, and as many feature dimensions

    def __init__(
        self, features: int, channels: tuple[int, int], positions: PositionalEncoding
    ) -> None:
        super().__init__()
        first, second = channels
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
        if not features.is_cpu or torch.is_autocast_enabled("cpu"):
            convolved = self._by_convolutions(features)
        elif torch.is_grad_enabled():
            convolved = self._by_matmuls(features)
        else:  # one at a time, to stay in the cache
            convolved = torch.cat([self._by_convolutions(one) for one in features.split(1)])
        output: Tensor = self.out(convolved)
        return output

    def _by_convolutions(self, features: Tensor) -> Tensor:
        # A channels-last image spares the convolutions from reordering their inputs and outputs.
        image: Tensor = self.conv(features.unsqueeze(3).permute(0, 3, 1, 2))
        return image.transpose(1, 2).flatten(2)

    def _by_matmuls(self, features: Tensor) -> Tensor:
        first, first_bias, second, second_bias = self.conv.parameters()
        # Each output sees 7 x 7 inputs: nine 3 x 3 patches. A tenth column of ones adds the bias.
        windows = features.unfold(1, 7, 4).unfold(2, 7, 4).unfold(3, 3, 2).unfold(4, 3, 2)
        output: Tensor = _TwoLayers.apply(  # type: ignore[no-untyped-call]
            F.pad(windows.reshape(-1, 9, 9), (0, 1), value=1.0),
            torch.cat([first.flatten(1), first_bias[:, None]], dim=1),
            second.permute(0, 2, 3, 1).flatten(1),
        )
        by_channel = output.add_(second_bias).view(*windows.shape[:3], -1).mT
        return by_channel.flatten(2).relu()

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        """Count the outputs that see no padding, so that no utterance depends on its batch."""
        return ((lengths - 3) // 4).clamp(min=0)
