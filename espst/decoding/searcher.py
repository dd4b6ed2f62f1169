"""Search with a model: choose its scorers as ESPnet1's `--api` would."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from espst.data.batch import PREFIX, SPOKEN_LANGUAGE, WORD_STARTS, Batch
from espst.data.utterances import frames_for_ctc
from espst.decoding.ngram_scorer import NgramScorer
from espst.models.lm import LanguageModel, LmScorer
from espst.models.networks import AnyDecoder
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import best_path
from espst.nets.encoder_output import EncoderOutput
from espst.search.beam import beam_search
from espst.search.ctc_prefix import CtcPrefixScorer
from espst.search.forced_prefix import ForcedPrefix
from espst.search.fusion import PRE_BEAM_RATIO, EnsembleScorer, JointScorer
from espst.search.hypotheses import Hypothesis, MinLengthRule
from espst.search.options import SearchOptions
from espst.search.scorer import Scorer
from espst.text.ngram_lm import NgramLm

_TIGHT = 0.6


@dataclass(frozen=True)
class Searcher:
    """Scores by (1 - ctc_weight) decoder + ctc_weight CTC + each language model by its weight.

    The model must have each part that has a weight, and so must the `others` of an ensemble.

    Attributes:
        transcribes: it searches for an ST model's transcript, not for its translation.
        transcriber: what finds the transcript, which is then translated as text.
    """

    model: Seq2Seq
    options: SearchOptions
    decoder: AnyDecoder | None
    ctc_weight: float = 0.0
    lm: LanguageModel | None = None
    lm_weight: float = 0.0
    ngram: NgramLm | None = None
    ngram_weight: float = 0.0
    v2: bool = False
    others: Sequence[Seq2Seq] = ()
    transcribes: bool = False
    transcriber: "Searcher | None" = None

    @property
    def models(self) -> list[Seq2Seq]:
        return [self.model, *self.others]

    @property
    def modules(self) -> list[nn.Module]:
        return [*self.models] if self.lm is None else [*self.models, self.lm]

    @property
    def end(self) -> int:
        return self.model.transcript_end if self.transcribes else self.model.end

    def search(self, batch: Batch, encoded: EncoderOutput) -> list[list[Hypothesis]]:
        """Return each utterance's n-best list, given the first model's encoding of the batch."""
        others = (model.encode_in_parts(batch) for model in self.others)
        start = None if self.transcribes else self.model.start_tokens(batch)
        if SPOKEN_LANGUAGE in batch.extras:
            start = batch.extras[SPOKEN_LANGUAGE].values[:, 0]
        first = encoded.acoustic if self.transcribes else encoded
        if PREFIX not in batch.extras:
            return self(first, *others, start=start)
        prefix = ForcedPrefix(*batch.extras[PREFIX], batch.extras[WORD_STARTS].values[0])
        return self(first, *others, start=start, prefix=prefix)

    def __call__(
        self,
        *encoded: EncoderOutput,
        start: Tensor | None = None,
        prefix: ForcedPrefix | None = None,
    ) -> list[list[Hypothesis]]:
        """Return each utterance's n-best list, from each model's encoding."""
        states, lengths = encoded[0].states, encoded[0].lengths
        if self.takes_best_path and not prefix:
            paths = best_path(self._ctc(self.model, encoded[0]), lengths)
            return [[Hypothesis(tokens, 0.0)] for tokens in paths]
        rule = MinLengthRule.V2 if self.v2 else self.model.network.min_length_rule
        if start is None:
            start = torch.full(lengths.shape, self.end, device=states.device)
        scorer, most = self._scorer(encoded, prefix), self.model.network.most_tokens
        nbests = beam_search(scorer, lengths, self.end, self.options, rule, start, most)
        is_joint = 0 < self.ctc_weight < 1 and not prefix
        return self._beyond_ctc(nbests, encoded, start) if is_joint else nbests

    def _beyond_ctc(
        self, nbests: list[list[Hypothesis]], encoded: Sequence[EncoderOutput], start: Tensor
    ) -> list[list[Hypothesis]]:
        """Take the decoder's own result where that has more tokens than CTC has frames for.

        CTC gives such a text no probability, so the joint search garbles it, or ends it early. A
        greedy search tells cheaply which translations may be so long; a transcript seldom is. A
        decoder that loops reaches the length cap.
        """
        frames, drafts = encoded[0].lengths.tolist(), [nbests]
        if self.model.task != "asr":
            greedy = replace(self.options, beam_size=1, nbest=1)
            drafts.append(replace(self, options=greedy, ctc_weight=0.0)(*encoded, start=start))
        tight = [
            any(nbest and frames_for_ctc(nbest[0].tokens[:-1]) >= _TIGHT * room for nbest in own)
            for room, *own in zip(frames, *drafts, strict=True)
        ]
        if not any(tight):
            return nbests
        chosen = torch.tensor(tight)
        alone = replace(self, ctc_weight=0.0)(
            *(own.rows(chosen) for own in encoded), start=start[chosen]
        )
        for row, nbest in zip(itertools.compress(itertools.count(), tight), alone, strict=True):
            if (
                nbest
                and not nbest[0].truncated
                and frames_for_ctc(nbest[0].tokens[:-1]) > frames[row]
            ):
                nbests[row] = nbest
        return nbests

    @property
    def takes_best_path(self) -> bool:
        greedy = self.ctc_weight == 1 and self.options.beam_size == 1 and len(self.modules) == 1
        return greedy and not (self.v2 or self.ngram) and self.model.family != "rnn"

    def _decoders(self, encoded: Sequence[EncoderOutput]) -> Scorer:
        decoders = self.decoder, *(model.parts.decoder for model in self.others)
        pairs = zip(decoders, encoded, strict=True)
        members = [decoder.scorer(own) for decoder, own in pairs if decoder is not None]
        return EnsembleScorer(members) if self.others else members[0]

    def _scorer(self, encoded: Sequence[EncoderOutput], prefix: ForcedPrefix | None) -> Scorer:
        scorers: list[tuple[float, Scorer]] = []
        if self.ctc_weight < 1:
            scorers.append((1 - self.ctc_weight, self._decoders(encoded)))
        if self.lm is not None:
            scorers.append((self.lm_weight, LmScorer(self.lm)))
        if self.ngram:
            scorers.append((self.ngram_weight, NgramScorer(self.ngram)))
        if prefix:
            scorers.append((1.0, prefix))
        vocabulary = self.end + 1
        if self.ctc_weight == 0:
            return (
                JointScorer(scorers=scorers, vocabulary=vocabulary)
                if scorers[1:]
                else scorers[0][1]
            )
        guided, pairs = self.ctc_weight < 1, zip(self.models, encoded, strict=True)
        return JointScorer(
            scorers=scorers,
            vocabulary=vocabulary,
            ctc=[CtcPrefixScorer(self._ctc(m, own), own.lengths, self.end) for m, own in pairs],
            ctc_weight=self.ctc_weight,
            candidates=int(PRE_BEAM_RATIO * self.options.beam_size) if guided else vocabulary,
            pre_beam_by_first=guided and not (self.v2 or prefix),
        )

    def _ctc(self, model: Seq2Seq, encoded: EncoderOutput) -> Tensor:
        ctc = model.parts.ctc if self.transcribes else model.parts.target_ctc
        assert ctc is not None
        log_probs: Tensor = ctc(encoded.states)
        return log_probs
