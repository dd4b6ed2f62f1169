"""Faster CPU dropout. PyTorch's takes 10 ns an element, a sixth of a training step."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 1 << 16
_BFLOAT16_ONE = 0x3F80  # a mask in this type needs no conversion


class Dropout(nn.Dropout):
    def __init__(self, rate: float) -> None:
        super().__init__(rate)

    def draws_masks(self, x: Tensor) -> bool:
        """Say whether the fast path (`mask` and `scale`) applies, rather than torch's dropout."""
        return self.training and 0 < self.p < 1 and x.is_cpu and not torch.compiler.is_compiling()

    @property
    def scale(self) -> float:
        return 1 / (1 - self.p)

    def mask(self, x: Tensor) -> Tensor:
        """Return zeros and ones in the shape of x, from 16 random bits each."""
        # Seeded from torch's generator, which snapshots and activation checkpointing restore.
        generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
        bits = generator.random_raw(-(-x.numel() // 4)).view(np.int16)[: x.numel()]
        kept = torch.from_numpy(bits).view(x.shape).ge_(int(self.p * _LEVELS) - _LEVELS // 2)
        return kept.mul_(_BFLOAT16_ONE).view(x.dtype) if x.dtype is torch.bfloat16 else kept

    def forward(self, x: Tensor) -> Tensor:
        if self.draws_masks(x):
            return (x * self.mask(x)).mul_(self.scale)
        return super().forward(x) if self.training else x
