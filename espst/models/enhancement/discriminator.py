"""A discriminator that tells clean speech from enhanced, a few hundred milliseconds at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.models.enhancement.spectra import mean_over_time
from espst.nets.masks import length_mask

_LAYERS, _KERNEL = 3, 5


class Discriminator(nn.Module):
    """`loss` is least-squares (Mao et al., 2017) or cross-entropy."""

    def __init__(self, features: int, units: int, conditioned: bool, loss: str) -> None:
        super().__init__()
        self._conditioned, self._least_squares = conditioned, loss == "least-squares"
        inputs = [features * (1 + conditioned), *[units] * (_LAYERS - 1)]
        self.layers = nn.ModuleList(nn.Conv1d(n, units, _KERNEL, 2, _KERNEL // 2) for n in inputs)
        self.output = nn.Linear(units, 1)

    def forward(self, x: Tensor, noisy: Tensor, lengths: Tensor, is_clean: bool) -> Tensor:
        """Return the losses (batch,) if x (batch, frames, features) should be so judged."""
        x = (torch.cat([x, noisy], dim=2) if self._conditioned else x).mT
        for layer in self.layers:
            within = length_mask(lengths, x.shape[2], x.device)[:, None]
            x, lengths = F.leaky_relu(layer(x * within), 0.2), (lengths + 1) // 2
        scores = self.output(x.mT).to(noisy.dtype)
        if self._least_squares:
            losses = (scores - float(is_clean)).square()
        else:
            losses = F.softplus(-scores if is_clean else scores)
        return mean_over_time(losses, lengths).flatten()
