"""Search with a model: choose its scorers as ESPnet1's `--api` would."""

from collections.abc import Sequence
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
from espst.search.ensemble import Ensemble
from espst.search.joint import PRE_BEAM_RATIO, JointScorer
from espst.search.options import SearchOptions


@dataclass(frozen=True)
class Searcher:
    """Scores by (1 - ctc_weight) decoder + ctc_weight CTC + lm_weight LM.

    The model must have each part that has a weight, and so must the `others` of an ensemble.
    """

    model: Seq2Seq
    options: SearchOptions
    decoder: AnyDecoder | None
    ctc_weight: float = 0.0
    lm: LanguageModel | None = None
    lm_weight: float = 0.0
    v2: bool = False
    others: Sequence[Seq2Seq] = ()

    @property
    def models(self) -> list[Seq2Seq]:
        return [self.model, *self.others]

    @property
    def modules(self) -> list[nn.Module]:
        return [*self.models] if self.lm is None else [*self.models, self.lm]

    def __call__(self, *encoded: Encoded, start: Tensor | None = None) -> list[list[Hypothesis]]:
        """Return each utterance's n-best list, from each model's encoding."""
        states, lengths = encoded[0].states, encoded[0].lengths
        if self.takes_best_path:
            paths = best_path(_ctc(self.model, encoded[0]), lengths)
            return [[Hypothesis(tokens, 0.0)] for tokens in paths]
        minimum = Minimum.V2 if self.v2 else self.model.network.minimum
        end = self.model.end if self.decoder is None else self.decoder.table.num_embeddings - 1
        if start is None:
            start = torch.full(lengths.shape, end, device=states.device)
        return beam_search(self._scorer(encoded), lengths, end, self.options, minimum, start)

    @property
    def takes_best_path(self) -> bool:
        greedy = self.ctc_weight == 1 and self.options.beam_size == 1 and len(self.modules) == 1
        return greedy and not self.v2 and self.model.family != "rnn"

    def _decoders(self, encoded: Sequence[Encoded]) -> Scorer:
        decoders = self.decoder, *(model.parts.decoder for model in self.others)
        pairs = zip(decoders, encoded, strict=True)
        members = [decoder.scorer(own) for decoder, own in pairs if decoder is not None]
        return Ensemble(members) if self.others else members[0]

    def _scorer(self, encoded: Sequence[Encoded]) -> Scorer:
        scorers: list[tuple[float, Scorer]] = []
        if self.ctc_weight < 1:
            scorers.append((1 - self.ctc_weight, self._decoders(encoded)))
        if self.lm is not None:
            scorers.append((self.lm_weight, LmScorer(self.lm)))
        vocabulary = self.model.end + 1
        if self.ctc_weight == 0:
            return JointScorer(scorers=scorers, vocabulary=vocabulary) if self.lm else scorers[0][1]
        guided, pairs = self.ctc_weight < 1, zip(self.models, encoded, strict=True)
        return JointScorer(
            scorers=scorers,
            vocabulary=vocabulary,
            ctc=[CtcPrefixes(_ctc(model, own), own.lengths, model.end) for model, own in pairs],
            ctc_weight=self.ctc_weight,
            candidates=int(PRE_BEAM_RATIO * self.options.beam_size) if guided else vocabulary,
            first_chooses=guided and not self.v2,
        )


def _ctc(model: Seq2Seq, encoded: Encoded) -> Tensor:
    assert model.parts.target_ctc is not None
    log_probs: Tensor = model.parts.target_ctc(encoded.states)
    return log_probs
