"""Beam search, batched over utterances and hypotheses.

Each utterance gets the result that ESPnet1 gives for it alone: each step keeps the `beam_size` best
extensions, and sets aside those that end. Bookkeeping is on the host, which synchronises with the
device once a step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from espst.search.hypotheses import FinishedHypotheses, Hypothesis, MinLengthRule
from espst.search.options import SearchOptions
from espst.search.scorer import BeamSelection, Scorer
from espst.search.top_k import top_k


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
    min_rule: MinLengthRule = MinLengthRule.TRANSFORMER,
    start: Tensor | None = None,
    most_steps: int | None = None,
) -> list[list[Hypothesis]]:
    """Return an n-best list for each utterance.

    Args:
        frames: the encoder's output lengths (utterances,), to which the length ratios refer.
        end: the token that ends a hypothesis.
        start: each utterance's first token (utterances,), on the scorer's device; by default `end`.
        most_steps: the scorer's own limit, whatever the length ratios allow.
    """
    active = finished = [FinishedHypotheses(count, options, min_rule) for count in frames.tolist()]
    for own in finished if most_steps else ():
        own.max_steps = min(own.max_steps, most_steps or 0)
    start = torch.full_like(frames, end) if start is None else start
    beams = _Beams(start[:, None, None].cpu(), torch.zeros(len(frames), 1, dtype=torch.float64))
    step = 0
    while True:
        scores = scorer.score(beams.tokens[:, :, -1].to(start.device, non_blocking=True))
        beams, parents = _advance(beams, scores, options.beam_size)
        _finish_hypotheses(beams, active, step, end)
        best_live = beams.log_probs.amax(dim=1).tolist()
        rows = [i for i, own in enumerate(active) if not own.is_complete(step, best_live[i])]
        if not rows:
            return [own.best() for own in finished]
        active, kept = [active[row] for row in rows], torch.tensor(rows)
        beams = _Beams(beams.tokens[kept], beams.log_probs[kept])
        scorer.select(_selection(kept, parents[kept], beams.log_probs > -torch.inf, start.device))
        step += 1


def _selection(kept: Tensor, parents: Tensor, live: Tensor, device: torch.device) -> BeamSelection:
    parts = [kept, parents] if live.all() else [kept, parents, live.flatten().nonzero()[:, 0]]
    return BeamSelection(*(part.to(device, non_blocking=True) for part in parts))


def _advance(beams: _Beams, scores: Tensor, size: int) -> tuple[_Beams, Tensor]:
    """Return the best continuations, and the hypothesis (utterances, beam) that each extends."""
    log_probs, parents, latest = top_k(scores, beams.log_probs, size)
    history = beams.tokens.take_along_dim(parents[:, :, None], dim=1)
    return _Beams(torch.cat([history, latest[:, :, None]], dim=2), log_probs), parents


def _finish_hypotheses(
    beams: _Beams, finished: Sequence[FinishedHypotheses], step: int, end: int
) -> None:
    """Move the hypotheses that end at this step from the beams to their FinishedHypotheses."""
    at_cap = [step + 1 == own.max_steps for own in finished]
    ended = (beams.tokens[:, :, -1] == end) | torch.tensor(at_cap)[:, None]
    ended &= beams.log_probs > -torch.inf
    rows = ended.nonzero()[:, 0].tolist()
    sequences, log_probs = beams.tokens[ended][:, 1:].tolist(), beams.log_probs[ended].tolist()
    for row, tokens, log_prob in zip(rows, sequences, log_probs, strict=True):
        # At the maximum length ESPnet1 appends <eos> even to a hypothesis that just emitted it.
        closed = [*tokens, end] if at_cap[row] else tokens
        finished[row].add(step, closed, log_prob, truncated=tokens[-1] != end)
    beams.log_probs.masked_fill_(ended, -torch.inf)
