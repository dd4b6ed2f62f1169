"""Scorers that combine others: shallow fusion with CTC and a language model, and ensembles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from espst.search.ctc_prefix import CtcPrefixScorer
from espst.search.scorer import BeamSelection, Scorer
from espst.search.top_k import top_k

PRE_BEAM_RATIO = 1.5


@dataclass(frozen=True, kw_only=True)
class JointScorer:
    """A weighted sum of scorers, plus optional CTC prefix scores for the pre-beam candidates.

    Attributes:
        scorers: each with its weight, which may not be negative.
        ctc: one for each model of an ensemble; their scores are averaged.
        candidates: the pre-beam size: CTC scores this many tokens, and the rest are pruned.
        first_chooses: pick the pre-beam by the first scorer alone, not by the weighted sum.
    """

    scorers: Sequence[tuple[float, Scorer]]
    vocabulary: int
    ctc: Sequence[CtcPrefixScorer] = ()
    ctc_weight: float = 0.0
    candidates: int = 0
    pre_beam_by_first: bool = False

    def score(self, tokens: Tensor) -> Tensor:
        parts = [scorer.score(tokens) for _, scorer in self.scorers]
        total = torch.zeros(*tokens.shape, self.vocabulary, device=tokens.device)
        for (weight, _), part in zip(self.scorers, parts, strict=True):
            total.add_(part, alpha=weight)
        if not self.ctc:
            return total
        guide = parts[0] if self.pre_beam_by_first else total
        chosen = top_k(guide[:, :, None], guide.new_zeros(*tokens.shape, 1), self.candidates)[2]
        scores = total.gather(2, chosen)
        for prefixes in self.ctc:
            prefixes.advance(tokens)
            scores.add_(prefixes.gains(chosen), alpha=self.ctc_weight / len(self.ctc))
        return total.fill_(-torch.inf).scatter_(2, chosen, scores)

    def select(self, selection: BeamSelection) -> None:
        for _, scorer in self.scorers:
            scorer.select(selection)
        for prefixes in self.ctc:
            prefixes.select(selection)


@dataclass(frozen=True)
class EnsembleScorer:
    """An ensemble, which averages its members' next-token probabilities."""

    members: Sequence[Scorer]

    def score(self, tokens: Tensor) -> Tensor:
        scores = torch.stack([member.score(tokens) for member in self.members])
        return scores.logsumexp(dim=0) - math.log(len(scores))

    def select(self, selection: BeamSelection) -> None:
        for member in self.members:
            member.select(selection)
