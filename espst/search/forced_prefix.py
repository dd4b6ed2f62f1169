"""Make each utterance's hypotheses start with given tokens."""

import torch
from torch import Tensor

from espst.search.scorer import BeamSelection


class ForcedPrefix:
    """A scorer that gives 0 to the tokens that may come next, and -inf to the others.

    Args:
        tokens: the prefixes (utterances, longest), with their `lengths` (utterances,) on the host.
        starts_word: (vocabulary,), true for the tokens that may follow a prefix, so that its last
            word does not grow.
    """

    def __init__(self, tokens: Tensor, lengths: Tensor, starts_word: Tensor) -> None:
        self._tokens, self._lengths = tokens, lengths.to(tokens.device, non_blocking=True)[:, None]
        self._starts_word, self._step = starts_word.to(tokens.device, non_blocking=True), 0

    def score(self, tokens: Tensor) -> Tensor:
        step, lengths = self._step, self._lengths
        allowed = self._starts_word | (lengths != step) | (lengths == 0)
        if step < self._tokens.shape[1]:
            ids = torch.arange(len(self._starts_word), device=allowed.device)
            allowed &= (lengths <= step) | (ids == self._tokens[:, step, None])
        self._step += 1
        return allowed.float().log()[:, None].expand(-1, tokens.shape[1], -1)

    def select(self, selection: BeamSelection) -> None:
        self._tokens = self._tokens[selection.utterances]
        self._lengths = self._lengths[selection.utterances]
