"""The Muon optimizer (Jordan et al., 2024): orthogonalised momentum for hidden weight matrices.

torch's own takes matrices alone, so it would need a second optimizer, and it always orthogonalises
in bfloat16, which many CPUs emulate at a tenth of the speed.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
_WIDE = 2  # columns a row, from which it is cheaper to iterate on the Gram matrix
_ADAM_SIZE = 0.2  # the usual root mean square of AdamW's update (Liu et al., 2025)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if x.shape[2] >= _WIDE * x.shape[1] and x.dtype is not torch.bfloat16:
        return _inverse_root(x @ x.mT) @ x
    for _ in range(_ITERATIONS):
        x = x.baddbmm(_higher_terms(x @ x.mT), x, beta=_LINEAR)
    return x


def _higher_terms(gram: Tensor) -> Tensor:
    return gram.baddbmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)


def _inverse_root(gram: Tensor) -> Tensor:
    """Return the product of all iterations' factors, from square matrices. It needs float32."""
    linear = _LINEAR * torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
    product = factor = _higher_terms(gram).add_(linear)
    for _ in range(_ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = _higher_terms(gram).add_(linear)
        product = factor @ product
    return product


class Muon(torch.optim.AdamW):
    """Muon for `matrices` and AdamW for `others`, scaled so that one learning rate suits both."""

    in_bfloat16 = False  # of the orthogonalisation, which needs little precision

    def __init__(self, others: Sequence[Tensor], matrices: Sequence[Tensor], **settings: Any):
        super().__init__([{"params": others}, {"params": matrices}], **settings)

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        groups = self.param_groups
        self.param_groups = [groups[0], *groups[2:]]
        try:
            super().step()
        finally:
            self.param_groups = groups
        by_shape = defaultdict(list)
        for matrix in groups[1]["params"]:
            if matrix.grad is not None:
                by_shape[matrix.flatten(1).shape].append(matrix)
        with torch.no_grad():
            for alike in by_shape.values():
                self._update(alike, groups[1]["lr"], groups[1]["weight_decay"])

    def _update(self, matrices: list[Tensor], rate: float, decay: float) -> None:
        """Matrices of one shape are orthogonalised together."""
        directions = torch.stack([self._direction(m).flatten(1) for m in matrices])
        updates = orthogonalise(directions.bfloat16() if self.in_bfloat16 else directions)
        size = _ADAM_SIZE * max(updates.shape[1:]) ** 0.5
        for matrix, update in zip(matrices, updates, strict=True):
            matrix.mul_(1 - rate * decay).sub_(update.reshape(matrix.shape), alpha=rate * size)

    def _direction(self, matrix: Tensor) -> Tensor:
        """Return Nesterov's momentum."""
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:  # AdamW loads no state that lacks a step
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        state["step"] += 1
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
