"""An n-gram language model as a scorer for the beam search."""

import numpy as np
import torch
from torch import Tensor

from espst.search.scorer import BeamSelection
from espst.text.ngram_lm import START, NgramLm


class NgramScorer:
    """It runs on the host, and keeps each hypothesis's context."""

    def __init__(self, model: NgramLm) -> None:
        self._model = model
        self._contexts: list[list[str]] = []

    def score(self, tokens: Tensor) -> Tensor:
        model = self._model
        if self._contexts:
            rows = zip(self._contexts, tokens.tolist(), strict=True)
            self._contexts = [list(map(model.after, *row)) for row in rows]
        else:
            self._contexts = [[START]] * len(tokens)
        scores = np.array([list(map(model.log_probs, row)) for row in self._contexts])
        return torch.from_numpy(scores).to(tokens.device, non_blocking=True)

    def select(self, selection: BeamSelection) -> None:
        rows = zip(selection.utterances.tolist(), selection.parents.tolist(), strict=True)
        self._contexts = [[self._contexts[row][own] for own in parents] for row, parents in rows]
