"""Search with a model: choose its scorers as ESPnet1's `--api` would."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espst.models.lm import LanguageModel, LmScorer
from espst.models.networks import AnyDecoder
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import best_path
from espst.nets.encoded import Encoded
from espst.search.beam import Scorer, beam_search
from espst.search.ctc_prefix import CtcPrefixes
from espst.search.endings import Hypothesis, Minimum
from espst.search.joint import PRE_BEAM_RATIO, JointScorer
from espst.search.options import SearchOptions


@dataclass(frozen=True)
class Searcher:
    """Scores by (1 - ctc_weight) decoder + ctc_weight CTC + lm_weight LM.

    The model must have each part that has a weight.
    """

    model: Seq2Seq
    options: SearchOptions
    decoder: AnyDecoder | None
    ctc_weight: float = 0.0
    lm: LanguageModel | None = None
    lm_weight: float = 0.0
    v2: bool = False

    @property
    def modules(self) -> list[nn.Module]:
        return [self.model] if self.lm is None else [self.model, self.lm]

    def __call__(self, encoded: Encoded, start: Tensor | None = None) -> list[list[Hypothesis]]:
        """Return each utterance's n-best list."""
        if self._takes_best_path():
            paths = best_path(self._ctc(encoded), encoded.lengths)
            return [[Hypothesis(tokens, 0.0)] for tokens in paths]
        minimum = Minimum.V2 if self.v2 else self.model.network.minimum
        scorer = self._scorer(encoded)
        if start is None:
            start = torch.full(encoded.lengths.shape, self.model.end, device=encoded.states.device)
        return beam_search(scorer, encoded.lengths, self.model.end, self.options, minimum, start)

    def _takes_best_path(self) -> bool:
        greedy = self.ctc_weight == 1 and self.options.beam_size == 1 and self.lm is None
        return greedy and not self.v2 and self.model.family != "rnn"

    def _ctc(self, encoded: Encoded) -> Tensor:
        assert self.model.parts.ctc is not None
        log_probs: Tensor = self.model.parts.ctc(encoded.states)
        return log_probs

    def _scorer(self, encoded: Encoded) -> Scorer:
        scorers: list[tuple[float, Scorer]] = []
        if self.ctc_weight < 1:
            assert self.decoder is not None
            scorers.append((1 - self.ctc_weight, self.decoder.scorer(encoded)))
        if self.lm is not None:
            scorers.append((self.lm_weight, LmScorer(self.lm)))
        vocabulary = self.model.end + 1
        if self.ctc_weight == 0:
            return JointScorer(scorers=scorers, vocabulary=vocabulary) if self.lm else scorers[0][1]
        guided = self.ctc_weight < 1
        return JointScorer(
            scorers=scorers,
            vocabulary=vocabulary,
            ctc=CtcPrefixes(self._ctc(encoded), encoded.lengths, self.model.end),
            ctc_weight=self.ctc_weight,
            candidates=int(PRE_BEAM_RATIO * self.options.beam_size) if guided else vocabulary,
            first_chooses=guided and not self.v2,
        )
