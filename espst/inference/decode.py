"""Translate or recognise a data.json."""

import logging
import time
from collections.abc import Iterator

import numpy as np
import torch
from tqdm import tqdm

from espst.audio.preprocess import Preprocess
from espst.base.device import choose_device
from espst.base.errors import InputError, first_few
from espst.base.writing import open_whole, to_json
from espst.data.batch import BatchReader, Padded
from espst.data.batching import decoding_groups
from espst.data.data_json import SHARD, DataJson
from espst.inference.decoder_setup import language_token, make_searcher
from espst.inference.options import DecodeOptions
from espst.inference.results import result_entry
from espst.inference.timing import Timing
from espst.models.searching import Searcher
from espst.models.trained import Trained, load_trained
from espst.search.endings import Hypothesis
from espst.training.precision import Precision

logger = logging.getLogger(__name__)


def decode(options: DecodeOptions) -> None:
    if options.result_label.resolve() in (options.data_json.resolve(), options.model.resolve()):
        raise InputError(f"{options.result_label}: is an input; give another --result-label")
    trained = load_trained(options.model, options.task, options.model_conf, options.model_module)
    dictionary = trained.description.dictionary
    data = DataJson.read(options.data_json, speech=options.task != "mt")
    language = language_token(trained.model, dictionary, options)
    searcher = make_searcher(trained.model, dictionary, options)
    reader = _reader(trained, options)
    started = time.monotonic()
    with open_whole(options.result_label) as file:  # fails now, if at all, not after the work
        found = dict(_search(searcher, data, reader, language, options))
        utts = {u.id: result_entry(u, found[u.id], dictionary) for u in data.utterances}
        file.write(to_json({"utts": utts} | ({SHARD: data.shard} if data.shard else {})).encode())
    for key, entry in utts.items():
        logger.debug("%s: %s", key, entry["output"][0]["rec_text"])
    if cut := [key for key, nbest in found.items() if nbest[0].truncated]:
        logger.warning("the length cap cut the result for %s; see --maxlenratio", first_few(cut))
    frames = sum(utterance.frames for utterance in data.utterances)
    logger.info(
        "%s: %s", options.result_label, Timing(len(utts), frames, time.monotonic() - started)
    )


def _reader(trained: Trained, options: DecodeOptions) -> BatchReader:
    model, description, description_path = trained
    if options.preprocess_conf:
        preprocess = Preprocess.read(options.preprocess_conf)
    else:
        preprocess = description.preprocess(description_path)
    discrete = model.network.options.reads_ids(model.task, model.family)
    min_frames = model.parts.encoder.min_frames
    return BatchReader(options.data_json, preprocess, description.features, min_frames, discrete)


def _search(
    searcher: Searcher, data: DataJson, reader: BatchReader, language: int, options: DecodeOptions
) -> Iterator[tuple[str, list[Hypothesis]]]:
    """Yield an n-best list for every utterance; one that cannot be decoded gets an empty text."""
    precision, model = Precision(choose_device(options.ngpu), options.dtype), searcher.model
    for module in filter(None, (model, searcher.lm)):
        module.to(precision.device, precision.storage)
    nothing = [Hypothesis([model.end], 0.0)]
    groups = decoding_groups(data.utterances, options.batchsize, options.search.beam_size)
    for group in tqdm(groups, unit="batch", disable=None, leave=False):
        batch, skipped = reader.read(group)
        if batch is not None:
            # The model learns the language from the target's first token, and must see no more.
            asked = Padded.of([[language]] * len(batch.ids), np.int64)
            batch = precision.place(batch._replace(target=asked))
            with torch.inference_mode(), precision.autocast():
                found = searcher(model.encode(batch), model.start_tokens(batch))
            lists = dict(zip(batch.ids, found, strict=True))
            skipped |= {key: "gave no finite score" for key, nbest in lists.items() if not nbest}
            yield from ((key, nbest) for key, nbest in lists.items() if nbest)
        for key, reason in skipped.items():
            logger.warning("%s: %s %s; its result is empty", data.path, key, reason)
            yield key, nothing
