"""Turn what the search found for a clip into a segment: its texts, confidence and timed words."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from espst.annotations.segments import Segment
from espst.data.batch import Padded
from espst.decoding.batch import Decoded
from espst.decoding.options import SystemOptions
from espst.decoding.searcher import Searcher
from espst.decoding.system import MbrReranker
from espst.nets.ctc import ctc_loss
from espst.search.hypotheses import Hypothesis
from espst.translate.detokeniser import Detokeniser

# The test for silence in Whisper's paper: a high chance of no speech, and a low confidence.
_NO_SPEECH, _POOR = 0.6, math.exp(-1)


@dataclass(frozen=True)
class SegmentBuilder:
    searcher: Searcher
    options: SystemOptions
    transcripts: Detokeniser
    translations: Detokeniser

    def detokeniser(self, task: str) -> Detokeniser:
        return self.transcripts if task == "transcribe" else self.translations

    def segment(self, decoded: Decoded, seconds: float, task: str) -> Segment:
        log_probs = None if decoded.ctc_log_probs is None else decoded.ctc_log_probs.cpu().numpy()
        own = self.detokeniser(task)
        if decoded.alignment:
            best, times = self.best(decoded.nbests[0], task), decoded.alignment.times
            is_timed = best.tokens == decoded.nbests[0][0].tokens  # MBR may prefer another
            segment = own.segment(best, seconds, times=times if is_timed else None)
            return replace(segment, text="", words=()) if self.is_silent(decoded, task) else segment
        if log_probs is None or not self.searcher.model.parts.ctc:
            return own.segment(self.best(decoded.nbests[0], task), seconds, log_probs)
        source = self.transcripts.segment(self._transcript(decoded, task), seconds, log_probs)
        if task == "transcribe":
            return source
        translation = own.segment(self.best(decoded.nbests[0], task), seconds)
        return replace(translation, transcript=source.text, words=source.words)

    def is_silent(self, decoded: Decoded, task: str) -> bool:
        """Say whether the model heard no words, whatever its decoder then made up."""
        if not decoded.alignment:
            return bool(self.searcher.model.parts.ctc) and not decoded.ctc_best_path
        return (
            decoded.alignment.no_speech > _NO_SPEECH
            and self.detokeniser(task).segment(self.best(decoded.nbests[0], task), 0).confidence
            < _POOR
        )

    def _transcript(self, decoded: Decoded, task: str) -> Hypothesis:
        """Its score is of the sound alone, or a language model would lower the confidence."""
        log_probs, own = decoded.ctc_log_probs, self.searcher
        assert log_probs is not None
        best = (
            self.best(decoded.nbests[0], task) if task == "transcribe" and decoded.nbests else None
        )
        if not (best := best or decoded.transcript):
            return Hypothesis([*decoded.ctc_best_path], float(log_probs.amax(dim=1).sum()))
        if not (own.transcriber or own.ngram):
            return best
        tokens = Padded.of(
            [[t for t in best.tokens if t != self.searcher.model.transcript_end]], np.int64
        )
        loss = ctc_loss(log_probs[None].cpu(), torch.tensor([len(log_probs)]), *tokens)
        return replace(best, score=-float(loss))

    def best(self, nbest: list[Hypothesis], task: str) -> Hypothesis:
        """Return the best hypothesis, scored without the length penalty."""
        if not nbest:
            return Hypothesis([], 0.0)
        if (
            task == "transcribe" and self.searcher.model.task != "asr"
        ):  # the options are for translating
            return nbest[0]
        best = MbrReranker(self.translations.dictionary, self.options)(nbest)[0]
        penalty = self.options.search.penalty * (len(best.tokens) - best.truncated)
        return replace(best, score=best.score - penalty)
