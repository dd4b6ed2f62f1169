"""Beam search, batched over utterances and hypotheses.

An utterance's result is ESPnet1's for that utterance alone: each step keeps the `beam_size` best
continuations, and those that end are set aside.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from espst.search.endings import Endings, Hypothesis, Minimum
from espst.search.options import SearchOptions


class Scorer(Protocol):
    """Scores next tokens for one batch, and keeps whatever state that needs."""

    def score(self, tokens: Tensor) -> Tensor:
        """Take each hypothesis's latest token (utterances, beam); at first the beam is 1.

        Returns:
            Log-probabilities of the next token, (utterances, beam, vocabulary).
        """

    def select(self, utterances: Tensor, parents: Tensor) -> None:
        """Keep the utterances at these indices (kept,), in order.

        `parents` (kept, new beam) says which old hypothesis each new one continues.
        """


class _Beams(NamedTuple):
    """Tokens (utterances, beam, length) and log-probabilities (utterances, beam).

    A slot whose hypothesis has ended has the log-probability -inf.
    """

    tokens: Tensor
    log_probs: Tensor


def beam_search(
    scorer: Scorer,
    frames: Tensor,
    end: int,
    options: SearchOptions,
    minimum: Minimum = Minimum.TRANSFORMER,
    start: Tensor | None = None,
) -> list[list[Hypothesis]]:
    """Return an n-best list for each utterance.

    Args:
        frames: the encoder's output lengths (utterances,), to which the length ratios refer.
        end: the token that ends a hypothesis.
        start: each utterance's first token (utterances,); by default `end`.
    """
    endings = [Endings(count, options, minimum) for count in frames.tolist()]
    active = endings
    start = torch.full_like(frames, end) if start is None else start
    beams = _Beams(
        start[:, None, None], torch.zeros(len(frames), 1, dtype=torch.float64, device=frames.device)
    )
    step = 0
    while active:
        beams, parents = _advance(beams, scorer.score(beams.tokens[:, :, -1]), options.beam_size)
        _set_aside(beams, active, step, end)
        best_live = beams.log_probs.amax(dim=1).tolist()
        rows = [i for i, ending in enumerate(active) if not ending.is_complete(step, best_live[i])]
        kept = torch.tensor(rows, dtype=torch.long, device=frames.device)
        active = [active[row] for row in rows]
        beams = _Beams(beams.tokens[kept], beams.log_probs[kept])
        scorer.select(kept, parents[kept])
        step += 1
    return [ending.best() for ending in endings]


def _advance(beams: _Beams, scores: Tensor, size: int) -> tuple[_Beams, Tensor]:
    """Return the best continuations, and the hypothesis (utterances, beam) that each extends."""
    # A hypothesis can contribute at most `size` continuations, so only those are summed.
    top_scores, top_tokens = scores.topk(min(size, scores.shape[2]), dim=2)
    totals = (beams.log_probs[:, :, None] + top_scores).flatten(1)
    totals = totals.nan_to_num(-torch.inf, neginf=-torch.inf)
    log_probs, picks = totals.topk(min(size, totals.shape[1]), dim=1)
    parents = picks // top_tokens.shape[2]
    history = beams.tokens.take_along_dim(parents[:, :, None], dim=1)
    latest = top_tokens.flatten(1).gather(1, picks)
    return _Beams(torch.cat([history, latest[:, :, None]], dim=2), log_probs), parents


def _set_aside(beams: _Beams, endings: Sequence[Endings], step: int, end: int) -> None:
    """Move the hypotheses that end at this step from the beams to their utterances' endings."""
    at_cap = [step + 1 == ending.max_steps for ending in endings]
    ended = (beams.tokens[:, :, -1] == end) | beams.tokens.new_tensor(at_cap).bool()[:, None]
    ended &= beams.log_probs > -torch.inf
    rows = ended.nonzero()[:, 0].tolist()
    sequences, log_probs = beams.tokens[ended][:, 1:].tolist(), beams.log_probs[ended].tolist()
    for row, tokens, log_prob in zip(rows, sequences, log_probs, strict=True):
        # At the cap ESPnet1 appends the end symbol even to a hypothesis that has just chosen it.
        closed = [*tokens, end] if at_cap[row] else tokens
        endings[row].add(step, closed, log_prob, truncated=tokens[-1] != end)
    beams.log_probs.masked_fill_(ended, -torch.inf)
