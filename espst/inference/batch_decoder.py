"""Decode a batch of a data.json's utterances."""

import logging
from dataclasses import dataclass

import numpy as np
import torch

from espst.data.batch import Batch, BatchReader, Padded
from espst.data.utterances import Utterances
from espst.models.searching import Searcher
from espst.search.endings import Hypothesis
from espst.training.precision import Precision
from espst.training.splitting import within_memory

logger = logging.getLogger(__name__)

Found = dict[str, list[Hypothesis]]


@dataclass(frozen=True)
class BatchDecoder:
    """`language` is the token that asks a multilingual model for one."""

    searcher: Searcher
    reader: BatchReader
    precision: Precision
    language: int

    def __call__(self, group: Utterances) -> Found:
        """An utterance that cannot be decoded is named, and gets an empty text."""
        found: Found = {}
        batch, skipped = self.reader.read(group)
        if batch is not None:
            # The model learns the language from the target's first token, and must see no more.
            asked = Padded.of([[self.language]] * len(batch.ids), np.int64)
            advice = "cut it into segments, or lower --beam-size"
            within_memory(
                lambda part: found.update(self._search(part)), batch._replace(target=asked), advice
            )
        skipped |= {key: "gave no finite score" for key, nbest in found.items() if not nbest}
        for key, reason in skipped.items():
            logger.warning("%s: %s %s; its result is empty", self.reader.path, key, reason)
            found[key] = [Hypothesis([self.searcher.model.end], 0.0)]
        return found

    def _search(self, batch: Batch) -> Found:
        searcher, batch = self.searcher, self.precision.place(batch)
        with torch.inference_mode(), self.precision.autocast():
            encoded = (model.encode_in_parts(batch) for model in searcher.models)
            lists = searcher(*encoded, start=searcher.model.start_tokens(batch))
        return dict(zip(batch.ids, lists, strict=True))
