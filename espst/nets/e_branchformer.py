"""The E-Branchformer layer (Kim et al., 2022): parallel self-attention and cgMLP branches."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.conformer import ConformerShape, Depthwise, Frames, MacaronLayer
from espst.nets.dropout import Dropout
from espst.nets.relative_attention import RelativePositions
from espst.nets.transformer import StackShape


class CgMlp(nn.Module):
    """The cgMLP: half of its `units` gate the other half, after a depthwise convolution."""

    def __init__(self, stack: StackShape, units: int, kernel: int) -> None:
        super().__init__()
        self.widen = nn.Linear(stack.width, units)
        self.norm = nn.LayerNorm(units // 2)
        self.conv = Depthwise(units // 2, kernel)
        self.narrow = nn.Linear(units // 2, stack.width)
        self.dropout = Dropout(stack.dropout)

    def open_gates(self) -> None:
        nn.init.normal_(self.conv.weight, std=1e-6)
        assert self.conv.bias is not None
        nn.init.ones_(self.conv.bias)

    def forward(self, x: Tensor, valid: Frames) -> Tensor:
        """Map x (batch, time, width) to the same shape."""
        values, gates = F.gelu(self.widen(x)).chunk(2, dim=2)
        output: Tensor = self.narrow(self.dropout(values * self.conv(self.norm(gates), valid)))
        return output


class EBranchformerLayer(MacaronLayer):
    def __init__(self, shape: ConformerShape, units: int) -> None:
        super().__init__(shape)
        stack = shape.stack
        assert shape.kernel is not None
        self.norm_mlp = stack.norm()
        self.gated_mlp = CgMlp(stack, units, shape.kernel)
        self.merge_conv = Depthwise(2 * stack.width, shape.kernel)
        self.merge = nn.Linear(2 * stack.width, stack.width)
        self.norm_final = stack.norm()

    def mix(
        self, x: Tensor, valid: Frames, distances: RelativePositions | None, scale: float
    ) -> Tensor:
        branches = self.attend(x, valid, distances), self.gated_mlp(self.norm_mlp(x), valid)
        both = self.dropout(torch.cat(branches, dim=2))
        return x.add(self.dropout(self.merge(both + self.merge_conv(both, valid))), alpha=scale)
