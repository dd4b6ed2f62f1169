"""A bidirectional RNN layer whose outputs are unaffected by padding."""

import torch
from torch import Tensor, nn


class BiRnn(nn.Module):
    """Reverses each sequence within its length, as packing would lose the fast CPU kernel."""

    def __init__(self, kind: type[nn.LSTM | nn.GRU], inputs: int, units: int) -> None:
        super().__init__()
        self.forwards = kind(inputs, units, batch_first=True)
        self.backwards = kind(inputs, units, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Map (batch, time, inputs) to (batch, time, 2 units)."""
        batch, time = x.shape[:2]
        mirrored = (lengths[:, None] - 1 - torch.arange(time)) % time
        order = (mirrored + time * torch.arange(batch)[:, None]).flatten()
        order = order.to(x.device, non_blocking=True)

        def reverse(y: Tensor) -> Tensor:
            return y.flatten(0, 1).index_select(0, order).view(batch, time, -1)

        return torch.cat([self.forwards(x)[0], reverse(self.backwards(reverse(x))[0])], dim=2)
