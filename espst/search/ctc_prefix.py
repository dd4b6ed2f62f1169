"""CTC prefix scoring for joint CTC/attention decoding (Watanabe et al., 2017).

Scoring a candidate token needs only a sum over time. The forward recursion runs only for the tokens
that the search selects and, being linear, as a cumulative sum rather than a loop.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.devices.capabilities import widest_float
from espst.search.scorer import BeamSelection

# As in ESPnet1, an impossible prefix gets a finite score, so that the search always has a result.
IMPOSSIBLE = -1e10


class CtcPrefixScorer:
    """Prefix scores for a batch's beams, from CTC log-posteriors (utterances, time, vocabulary).

    The forward variables are (utterances, beam, time + 1), where index t has read t frames. They
    are float64, since they are differences of sums over the whole utterance. So they are on the
    host if the device has no float64.
    """

    def __init__(self, log_probs: Tensor, lengths: Tensor, end: int) -> None:
        if widest_float(log_probs.device) is not torch.float64:
            log_probs = log_probs.cpu()
        self._device = log_probs.device
        self._by_token = log_probs.mT.contiguous()
        self._lengths = lengths.to(log_probs.device, non_blocking=True)
        self._end = end
        self._blanks = _running_sum(self._by_token[:, :1])
        self._after_blank = self._blanks
        self._after_token = torch.full_like(self._blanks, -torch.inf)
        self._score = self._blanks.new_zeros(len(lengths), 1)
        self._last: Tensor | None = None

    def advance(self, tokens: Tensor) -> None:
        """Append tokens (utterances, beam). The first call, with the start symbols, adds none."""
        tokens = tokens.to(self._device)
        if self._last is None:
            self._last = torch.full_like(tokens, -1)
            return
        either = torch.logaddexp(self._after_blank, self._after_token)
        # A repeated token needs a blank in between.
        before = self._after_blank.where((tokens == self._last)[..., None], either)[..., :-1]
        emitted = self._emissions(tokens)
        self._score = self._within(before + emitted).logsumexp(dim=2).clamp(min=IMPOSSIBLE)
        self._score = self._score.masked_fill(tokens == 0, IMPOSSIBLE)
        self._after_token = _accumulate(before, _running_sum(emitted))
        self._after_blank = _accumulate(self._after_token[..., :-1], self._blanks)
        self._last = tokens

    def gains(self, candidates: Tensor) -> Tensor:
        """Return the change in score if each of candidates (utterances, beam, count) came next."""
        return self._gains(candidates.to(self._device)).to(candidates.device)

    def _gains(self, candidates: Tensor) -> Tensor:
        assert self._last is not None
        either = torch.logaddexp(self._after_blank, self._after_token)
        emitted = self._emissions(candidates.flatten(1)).unflatten(1, candidates.shape[1:])
        scores = self._total(either, emitted)
        repeated = self._total(self._after_blank, self._emissions(self._last)[:, :, None])
        whole = either.take_along_dim(self._lengths[:, None, None], dim=2)
        scores = repeated.where(candidates == self._last[..., None], scores)
        scores = whole.where(candidates == self._end, scores)
        scores = scores.masked_fill(candidates == 0, IMPOSSIBLE)
        return (scores.clamp(min=IMPOSSIBLE) - self._score[..., None]).clamp(max=0).float()

    def _total(self, before: Tensor, emitted: Tensor) -> Tensor:
        """Sum over the frame of first emission; `emitted` is (utterances, beam, count, time)."""
        score = self._score[..., None]
        relative = self._within(before[..., :-1] - score).to(emitted.dtype)
        return score + (relative[:, :, None] + emitted).logsumexp(dim=3)

    def _emissions(self, tokens: Tensor) -> Tensor:
        """Map tokens (utterances, count) to their log-probabilities (utterances, count, time)."""
        return self._by_token[torch.arange(len(tokens), device=tokens.device)[:, None], tokens]

    def _within(self, values: Tensor) -> Tensor:
        frames = torch.arange(values.shape[2], device=values.device)
        return values.masked_fill(frames >= self._lengths[:, None, None], -torch.inf)

    def select(self, selection: BeamSelection) -> None:
        assert self._last is not None
        utterances = selection.utterances.to(self._device)
        rows = utterances[:, None], selection.parents.to(self._device)
        self._after_blank, self._after_token = self._after_blank[rows], self._after_token[rows]
        self._score, self._last = self._score[rows], self._last[rows]
        if len(utterances) < len(self._lengths):
            self._by_token, self._blanks = self._by_token[utterances], self._blanks[utterances]
            self._lengths = self._lengths[utterances]


def _running_sum(log_probs: Tensor) -> Tensor:
    return F.pad(log_probs.double().cumsum(dim=2), (1, 0))


def _accumulate(entering: Tensor, sums: Tensor) -> Tensor:
    """Solve r[t + 1] = (r[t] + entering[t]) x[t] in logs, given log x's running `sums`."""
    solved = sums[..., 1:] + (entering - sums[..., :-1]).logcumsumexp(dim=2)
    return F.pad(solved, (1, 0), value=-torch.inf)
