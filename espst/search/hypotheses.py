"""One utterance's finished hypotheses, with ESPnet1's length limits and end detection."""

import heapq
import math
from dataclasses import dataclass
from enum import Enum, auto

from espst.search.options import SearchOptions

# End detection (Watanabe et al., 2017): stop when the best hypotheses of this many neighbouring
# lengths are all worse than the best overall by this margin.
_END_LENGTHS = 3
_END_MARGIN = 10.0


class MinLengthRule(Enum):
    """ESPnet1's three interpretations of `minlenratio`."""

    TRANSFORMER = auto()  # ratio x frames, which the length with <sos> and <eos> must exceed
    RNN = auto()  # the same, but ratio x the maximum length
    V2 = auto()  # ratio x frames, which the number of tokens before the last step must reach


@dataclass(frozen=True)
class Hypothesis:
    """Token ids ending in <eos>, and their score. `truncated`: it hit the maximum length."""

    tokens: list[int]
    score: float
    truncated: bool = False


def _length(ratio: float, base: int) -> int:
    return int(ratio * base if ratio >= 0 else -ratio)


class FinishedHypotheses:
    """Collects hypotheses as they end. A length here counts the start symbol, as in ESPnet1."""

    def __init__(self, frames: int, options: SearchOptions, min_rule: MinLengthRule) -> None:
        self.max_steps = max(1, _length(options.lengths.maxlenratio or 1, frames))
        self._rule = min_rule
        self._base = self.max_steps if min_rule is MinLengthRule.RNN else frames
        self._options = options
        self._min_ratio = options.lengths.minlenratio
        self._accepted: list[Hypothesis] = []
        self._too_short: list[tuple[int, Hypothesis]] = []
        self._best_by_length: dict[int, float] = {}

    def add(self, step: int, tokens: list[int], log_prob: float, truncated: bool) -> None:
        score = log_prob + (step + 1) * self._options.penalty
        hypothesis = Hypothesis(tokens, score, truncated)
        if not self._accept(step, hypothesis):
            self._too_short.append((step, hypothesis))

    def _accept(self, step: int, hypothesis: Hypothesis) -> bool:
        length = len(hypothesis.tokens) + 1
        reached = step if self._rule is MinLengthRule.V2 else length - 1
        if reached < _length(self._min_ratio, self._base):
            return False
        self._accepted.append(hypothesis)
        best = self._best_by_length.get(length, -math.inf)
        self._best_by_length[length] = max(best, hypothesis.score)
        return True

    def is_complete(self, step: int, best_live_log_prob: float) -> bool:
        """Say whether the search can stop after `step`, which counts from 0."""
        if step + 1 == self.max_steps or best_live_log_prob == -math.inf:
            return True
        return self._end_detected(step) or self._cannot_improve(step, best_live_log_prob)

    def _end_detected(self, step: int) -> bool:
        if self._options.lengths.maxlenratio or not self._accepted:
            return False
        threshold = max(self._best_by_length.values()) - _END_MARGIN
        recent = (self._best_by_length.get(step - back, math.inf) for back in range(_END_LENGTHS))
        return max(recent) < threshold

    def _cannot_improve(self, step: int, best_live_log_prob: float) -> bool:
        """Log-probabilities only fall, so the remaining length bonus bounds every live score."""
        nbest, penalty = self._options.nbest, self._options.penalty
        if len(self._accepted) < nbest:
            return False
        bound = best_live_log_prob + max(penalty * (step + 2), penalty * self.max_steps)
        return bound < heapq.nlargest(nbest, (h.score for h in self._accepted))[-1]

    def best(self) -> list[Hypothesis]:
        """Return the n-best list, which is empty only if the scorer gave no finite score."""
        while not self._accepted and self._too_short:
            self._lower_minimum()
        return sorted(self._accepted, key=lambda h: -h.score)[: self._options.nbest]

    def _lower_minimum(self) -> None:
        """Lower `minlenratio` by 0.1, and reconsider the hypotheses that were too short.

        ESPnet1 repeats the whole search here. It would find the same hypotheses, since the
        minimum never changes the beam.
        """
        self._min_ratio = max(0.0, self._min_ratio - 0.1)
        checked = 0
        for step, hypothesis in self._too_short:
            if any(self._end_detected(earlier) for earlier in range(checked, step)):
                break
            checked = step
            self._accept(step, hypothesis)
