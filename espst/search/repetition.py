"""Break the loops in which a decoder repeats a phrase without end."""

import torch
from torch import Tensor

from espst.search.scorer import BeamSelection, Scorer

_LONGEST_PHRASE, _REPEATS, _LEAST_SPAN = 40, 3, 16  # the first and last count tokens


class LoopBreaker:
    """Once a phrase has been said three times in a row, forbids the token that would go on so.

    A short phrase may recur until it fills 16 tokens, since people do repeat a word.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        # Both are (utterances, beam, period): the latest tokens, and how long each has recurred.
        self._latest = self._runs = torch.zeros(0)

    def score(self, tokens: Tensor) -> Tensor:
        if not len(self._latest):
            self._latest = tokens.new_full((*tokens.shape, _LONGEST_PHRASE), -1)
            self._runs = torch.zeros_like(self._latest)
            return self._scorer.score(tokens)
        self._runs = (self._runs + 1) * (self._latest == tokens[..., None])
        self._latest = torch.cat([tokens[..., None], self._latest[..., :-1]], dim=2)
        periods = torch.arange(1, _LONGEST_PHRASE + 1, device=tokens.device)
        is_loop = self._runs + periods >= (_REPEATS * periods).clamp(min=_LEAST_SPAN)
        # Where there is no loop, blank is forbidden, which no text holds.
        return self._scorer.score(tokens).scatter(2, self._latest * is_loop, -torch.inf)

    def select(self, selection: BeamSelection) -> None:
        self._latest, self._runs = selection.of(self._latest), selection.of(self._runs)
        self._scorer.select(selection)
