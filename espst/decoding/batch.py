"""Decode one batch. Validation, the decoding commands and `espst translate` all come here."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from espst.data.batch import Batch
from espst.decoding.searcher import Searcher
from espst.devices.memory import retry_on_oom
from espst.devices.precision import Precision
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import Ctc, best_path
from espst.search.hypotheses import Hypothesis


class Decoded(NamedTuple):
    """An utterance's n-best list from each searcher, and CTC's output if that was asked for.

    Attributes:
        ctc_log_probs: (frames, vocabulary), on the model's device.
    """

    nbests: list[list[Hypothesis]]
    ctc_best_path: Sequence[int] = ()
    ctc_log_probs: Tensor | None = None


def decode_batch(
    model: Seq2Seq,
    batch: Batch,
    precision: Precision,
    searchers: Sequence[Searcher],
    ctc: Ctc | None = None,
) -> dict[str, Decoded]:
    """Encode the batch once for all the searchers and for `ctc`, which is one of the model's."""
    decoded: dict[str, Decoded] = {}

    def decode(part: Batch) -> None:
        encoded = model.encode_in_parts(part := precision.place(part))
        nbests = [searcher.search(part, encoded) for searcher in searchers]
        results = [Decoded([own[row] for own in nbests]) for row in range(len(part.ids))]
        if ctc is not None:
            states, lengths, *_ = encoded.acoustic if ctc is model.parts.ctc else encoded
            paths = best_path(log_probs := ctc(states), lengths)
            rows = zip(results, paths, log_probs, lengths.tolist(), strict=True)
            results = [Decoded(own.nbests, path, x[:length]) for own, path, x, length in rows]
        decoded.update(zip(part.ids, results, strict=True))

    # Validation has turned gradients off itself: training could not reuse an inference tensor.
    mode = torch.inference_mode() if torch.is_grad_enabled() else nullcontext()
    with mode, precision.autocast():
        retry_on_oom(decode, batch, "cut it into segments, or lower --beam-size")
    return decoded
