"""Several models' decoders as one scorer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from espst.base.survivors import Survivors
from espst.search.beam import Scorer


@dataclass(frozen=True)
class Ensemble:
    """Gives each token the mean of the members' probabilities."""

    members: Sequence[Scorer]

    def score(self, tokens: Tensor) -> Tensor:
        scores = torch.stack([member.score(tokens) for member in self.members])
        return scores.logsumexp(dim=0) - math.log(len(scores))

    def select(self, survivors: Survivors) -> None:
        for member in self.members:
            member.select(survivors)
