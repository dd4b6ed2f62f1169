"""Decode one batch. Validation, the decoding commands and `espst translate` all come here."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from espst.data.batch import SPOKEN_LANGUAGE, Batch
from espst.decoding.searcher import Searcher
from espst.devices.memory import retry_on_oom
from espst.devices.precision import Precision
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import Ctc, best_path
from espst.nets.encoder_output import EncoderOutput
from espst.pretrained.whisper import Alignment, PromptedWhisper
from espst.search.hypotheses import Hypothesis

_UNKNOWN = 1  # the token, for an encoder cannot read an empty text


class Decoded(NamedTuple):
    """An utterance's n-best list from each searcher, and CTC's output if that was asked for.

    Attributes:
        ctc_log_probs: (frames, vocabulary), on the model's device.
        transcript: what a searcher translated, if it has a transcriber.
        alignment: that of Whisper's best hypothesis, if it was asked for.
    """

    nbests: list[list[Hypothesis]]
    ctc_best_path: Sequence[int] = ()
    ctc_log_probs: Tensor | None = None
    transcript: Hypothesis | None = None
    alignment: Alignment | None = None

    @property
    def heard(self) -> Sequence[int]:
        """The tokens of the best transcript that there is."""
        return self.transcript.tokens if self.transcript else self.ctc_best_path


def decode_batch(
    model: Seq2Seq,
    batch: Batch,
    precision: Precision,
    searchers: Sequence[Searcher],
    ctc: Ctc | None = None,
    align: bool = False,
) -> dict[str, Decoded]:
    """Encode the batch once for all the searchers and for `ctc`, which is one of the model's."""
    decoded: dict[str, Decoded] = {}

    def decode(part: Batch) -> None:
        encoded = model.encode_in_parts(part := precision.place(part))
        found = [_search(searcher, part, encoded, precision) for searcher in searchers]
        heard = found[0][1] if found else [None] * len(part.ids)
        results = [
            Decoded([nbests[row] for nbests, _ in found], transcript=heard[row])
            for row in range(len(part.ids))
        ]
        if ctc is not None:
            states, lengths, *_ = encoded.acoustic if ctc is model.parts.ctc else encoded
            paths = best_path(log_probs := ctc(states), lengths)
            rows = zip(results, paths, log_probs, lengths.tolist(), strict=True)
            results = [
                own._replace(ctc_best_path=path, ctc_log_probs=x[:length])
                for own, path, x, length in rows
            ]
        if align and searchers and isinstance(decoder := searchers[0].decoder, PromptedWhisper):
            results = [_aligned(own, decoder, part, encoded, n) for n, own in enumerate(results)]
        decoded.update(zip(part.ids, results, strict=True))

    # Validation has turned gradients off itself: training could not reuse an inference tensor.
    mode = torch.inference_mode() if torch.is_grad_enabled() else nullcontext()
    with mode, precision.autocast():
        retry_on_oom(decode, batch, "cut it into segments, or lower --beam-size")
    return decoded


def _search(
    searcher: Searcher, batch: Batch, encoded: EncoderOutput, precision: Precision
) -> tuple[list[list[Hypothesis]], Sequence[Hypothesis | None]]:
    """Return the n-best lists, and the transcripts that they are of, if those were searched for."""
    if not (searcher.transcriber and encoded.lower):
        return searcher.search(batch, encoded), [None] * len(batch.ids)
    unforced = batch._replace(extras={})  # a prefix is that of the translation
    best = [own[0] for own in searcher.transcriber.search(unforced, encoded)]
    texts = [[token for token in own.tokens if token != searcher.transcriber.end] for own in best]
    batch = precision.place(batch.as_text([own or [_UNKNOWN] for own in texts]))
    return searcher.search(batch, searcher.model.encode_in_parts(batch)), best


def _aligned(
    found: Decoded, decoder: PromptedWhisper, batch: Batch, encoded: EncoderOutput, row: int
) -> Decoded:
    if not found.nbests[0]:
        return found
    *tokens, end = found.nbests[0][0].tokens
    inputs = torch.tensor([[end, *(own for own in tokens if own != end)]]).to(encoded.states.device)
    if SPOKEN_LANGUAGE in batch.extras:
        inputs[:, 0] = batch.extras[SPOKEN_LANGUAGE].values[row]
    own = encoded.rows(torch.arange(len(batch.ids)) == row)
    return found._replace(alignment=decoder.align(inputs, own, int(batch.speech.lengths[row]) // 2))
