"""Decode batches of utterances, side by side where there are cores for it."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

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

_MOST_AT_ONCE = 4  # beyond this they would mostly wait for Python's lock


@dataclass(frozen=True)
class BatchDecoder:
    """`language` is the token that asks a multilingual model for one."""

    searcher: Searcher
    reader: BatchReader
    precision: Precision
    language: int
    _stopped: threading.Event = field(default_factory=threading.Event)

    def decode_all(self, groups: Sequence[Utterances]) -> Iterator[tuple[Utterances, Found]]:
        """Yield each group as it is finished, with an n-best list for every utterance.

        A search is many small operations, over which threads share work badly. So on a CPU each
        of a few batches gets some of the threads to itself.
        """
        threads = torch.get_num_threads()
        width = (
            min(threads, len(groups), _MOST_AT_ONCE) if self.precision.device.type == "cpu" else 1
        )
        if width <= 1:
            yield from ((group, self._decode(group)) for group in groups)
            return
        pool = ThreadPoolExecutor(width, "", torch.set_num_threads, (threads // width,))
        hook = torch.nn.modules.module.register_module_forward_pre_hook(self._stop_if_asked)
        try:
            pending = {pool.submit(self._decode, group): group for group in groups}
            for future in as_completed(pending):
                yield pending.pop(future), future.result()
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)
            hook.remove()
            torch.set_num_threads(threads)

    def _stop_if_asked(self, *_: object) -> None:
        """Ctrl-C reaches only the main thread, which would wait for whole batches."""
        if self._stopped.is_set():
            raise CancelledError

    def _decode(self, group: Utterances) -> Found:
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
