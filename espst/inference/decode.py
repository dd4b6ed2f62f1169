"""Translate a data.json."""

import logging
import time
from collections.abc import Iterator

import torch
from tqdm import tqdm

from espst.audio.preprocess import Preprocess
from espst.base.device import choose_device
from espst.base.errors import InputError, first_few
from espst.base.writing import open_whole, to_json
from espst.data.batch import BatchReader
from espst.data.batching import decoding_groups
from espst.data.data_json import SHARD, DataJson
from espst.inference.options import StTransOptions
from espst.inference.results import result_entry
from espst.inference.trained import load_trained
from espst.models.st_transformer import StTransformer
from espst.search.endings import Hypothesis
from espst.training.precision import Precision

logger = logging.getLogger(__name__)


def decode(options: StTransOptions) -> None:
    if options.result_label.resolve() in (options.trans_json.resolve(), options.model.resolve()):
        raise InputError(f"{options.result_label}: is an input; give another --result-label")
    model, description, description_path = load_trained(options.model)
    data = DataJson.read(options.trans_json)
    if options.preprocess_conf:
        preprocess = Preprocess.read(options.preprocess_conf)
    else:
        preprocess = description.preprocess(description_path)
    reader = BatchReader(data.path, preprocess, description.features, model.MIN_FRAMES)
    started = time.monotonic()
    with open_whole(options.result_label) as file:  # fails now, if at all, not after the work
        found = dict(_translate(model, data, reader, options))
        utts = {u.id: result_entry(u, found[u.id], description.dictionary) for u in data.utterances}
        file.write(to_json({"utts": utts} | ({SHARD: data.shard} if data.shard else {})).encode())
    for key, entry in utts.items():
        logger.debug("%s: %s", key, entry["output"][0]["rec_text"])
    if cut := [key for key, nbest in found.items() if nbest[0].truncated]:
        logger.warning(
            "the length cap cut the translation of %s; see --maxlenratio", first_few(cut)
        )
    seconds = time.monotonic() - started
    logger.info("%s: %d utterances in %.1f s", options.result_label, len(utts), seconds)


def _translate(
    model: StTransformer, data: DataJson, reader: BatchReader, options: StTransOptions
) -> Iterator[tuple[str, list[Hypothesis]]]:
    """Yield an n-best list for every utterance; one that cannot be decoded gets an empty text."""
    precision = Precision(choose_device(options.ngpu), options.dtype)
    model.to(precision.device, precision.storage)
    nothing = [Hypothesis([model.end], 0.0)]
    groups = decoding_groups(data.utterances, options.batchsize, options.search.beam_size)
    for group in tqdm(groups, unit="batch", disable=None, leave=False):
        batch, skipped = reader.read(group)
        if batch is not None:
            with torch.inference_mode(), precision.autocast():
                encoded = model.encode(precision.place(batch.speech))
                lists = dict(zip(batch.ids, model.search(encoded, options.search), strict=True))
            skipped |= {key: "gave no finite score" for key, nbest in lists.items() if not nbest}
            yield from ((key, nbest) for key, nbest in lists.items() if nbest)
        for key, reason in skipped.items():
            logger.warning("%s: %s %s; its translation is empty", data.path, key, reason)
            yield key, nothing
