"""Cut a long utterance at the pauses between the words that CTC hears, and decode it in pieces."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from espst.audio.energy_vad import FRAME
from espst.audio.segmentation import DurationPrior, find_spans
from espst.audio.vad import Activity
from espst.data.batch import Batch, Padded
from espst.decoding.batch import Decoded, decode_batch
from espst.devices.precision import Precision
from espst.kaldi.matrices import Matrix
from espst.models.seq2seq import Seq2Seq
from espst.search.forced_alignment import force_align
from espst.search.hypotheses import Hypothesis
from espst.text.dictionary import Dictionary, word_spans

LONGEST_WHOLE = 1.5  # times a piece's length

_SPREAD = 0.25


class Boundary(NamedTuple):
    """Where a piece starts: at a token of the transcript, and at a frame of the features."""

    token: int
    frame: int


class Cutter(NamedTuple):
    """`dictionary` is that of the model's CTC on the transcript."""

    model: Seq2Seq
    dictionary: Dictionary
    precision: Precision
    seconds: float

    def boundaries(self, batch: Batch, known: Padded | None = None) -> list[list[Boundary]]:
        """Return each utterance's, with one at either end. By default CTC guesses the text."""
        found = decode_batch(self.model, batch, self.precision, [], self.model.parts.ctc)
        rows = []
        for row, (key, frames) in enumerate(zip(batch.ids, batch.speech.lengths, strict=True)):
            tokens, log_probs = found[key].ctc_best_path, found[key].ctc_log_probs
            tokens = known.values[row, : known.lengths[row]].tolist() if known else tokens
            assert log_probs is not None
            scale = int(frames) / len(log_probs)
            inner = self._inner(log_probs.cpu().numpy(), tokens)
            cuts = [Boundary(token, round(frame * scale)) for token, frame in inner]
            rows.append([Boundary(0, 0), *cuts, Boundary(len(tokens), int(frames))])
        return rows

    def _inner(self, log_probs: Matrix, tokens: Sequence[int]) -> list[tuple[int, float]]:
        """Return the first token of each later piece, and the encoder's frame before it."""
        step = self.model.network.frame_seconds / FRAME
        is_long = len(log_probs) * step * FRAME > LONGEST_WHOLE * self.seconds
        if not (is_long and tokens) or (spans := force_align(log_probs, tokens)) is None:
            return []
        if not (words := word_spans(self.dictionary.decode(tokens))):
            return []
        regions = [(int(step * spans[a, 0]), int(step * spans[b, 1])) for a, b in words]
        activity = Activity(np.ones(int(step * len(log_probs)) + 1), regions)
        starts = {span.start for span in find_spans(activity, DurationPrior(self.seconds, _SPREAD))}
        return [
            (first, (before[1] + own[0]) / 2 / step)
            for (first, _), (before, own) in zip(
                words[1:], itertools.pairwise(regions), strict=True
            )
            if own[0] in starts
        ]

    def decode(
        self, batch: Batch, decode: Callable[[Batch], dict[str, Decoded]], target: Dictionary
    ) -> dict[str, Decoded]:
        """An utterance in several pieces gets one hypothesis, which joins the best of each."""
        parts = [
            (row, slice(before.frame, after.frame))
            for row, own in enumerate(self.boundaries(batch))
            for before, after in itertools.pairwise(own)
        ]
        rows = torch.tensor([row for row, _ in parts])
        speech = Padded.of(
            [batch.speech.values[row, own].numpy() for row, own in parts], np.float32
        )
        target_ids, source = (
            Padded(own.values[rows], own.lengths[rows]) for own in (batch.target, batch.source)
        )
        found = decode(Batch([*map(str, range(len(parts)))], speech, target_ids, source))
        groups = itertools.groupby(range(len(parts)), lambda index: parts[index][0])
        return {
            batch.ids[row]: self._joined([found[str(index)] for index in own], target)
            for row, own in groups
        }

    def _joined(self, pieces: Sequence[Decoded], target: Dictionary) -> Decoded:
        if not pieces[1:]:
            return pieces[0]
        best = [own.nbests[0][0] for own in pieces if own.nbests[0]]
        tokens = target.joined(own.tokens for own in best)
        whole = Hypothesis(
            [*tokens, target.end],
            sum(own.score for own in best),
            any(own.truncated for own in best),
        )
        return Decoded([[whole]], self.dictionary.joined(own.heard for own in pieces))
