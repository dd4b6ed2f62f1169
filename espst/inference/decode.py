"""Translate or recognise a data.json."""

import logging
import time
from collections.abc import Sequence

from tqdm import tqdm

from espst.audio.preprocess import Preprocess
from espst.base.device import choose_device
from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.base.writing import open_whole
from espst.data.batch import BatchReader
from espst.data.batching import decoding_groups
from espst.data.data_json import SHARD, DataJson, write_utts
from espst.data.utterances import Utterances
from espst.inference.batch_decoder import BatchDecoder
from espst.inference.decoder_setup import language_token, make_searcher, place
from espst.inference.journal import Journal, input_digest, journal_for, system_digest
from espst.inference.options import DecodeOptions
from espst.inference.ranking import Ranking
from espst.inference.results import result_entry
from espst.inference.side_by_side import side_by_side
from espst.inference.timing import Timing
from espst.models.searching import Searcher
from espst.models.trained import Trained, load_trained
from espst.training.precision import Precision

logger = logging.getLogger(__name__)

# These change no result, or name files whose content counts instead.
_INCIDENTAL = {"batchsize", "verbose", "max_frames", "model", "ensemble", "rnnlm"}
_INCIDENTAL |= {"result_label", "trans_json", "recog_json"}


def decode(options: DecodeOptions) -> None:
    result = options.result_label
    if result.resolve() in (options.data_json.resolve(), options.model.resolve()):
        raise InputError(f"{result}: is an input; give another --result-label")
    precision = Precision(choose_device(options.ngpu), options.dtype)
    trained = load_trained(options.model, options.task, options.model_conf, options.model_module)
    searcher, dictionary = make_searcher(trained, options), trained.description.dictionary
    reader = _reader(trained, searcher, options)
    data = DataJson.read(options.data_json, options.task != "mt", reader.check_length)
    language = language_token(trained, options.language, options.model)
    settings = [_settings(options), trained.description.arguments, reader.preprocess.describe()]
    system = system_digest(searcher.modules, settings, reader.preprocess.files())
    identity = f"{system} {input_digest(data.utterances)}"
    mark = {SHARD: data.shard | {"system": system}} if isinstance(data.shard, dict) else {}
    place(searcher, precision, options)
    on_gpu, beam = precision.device.type == "cuda", options.search.beam_size
    groups = decoding_groups(data.utterances, options.batchsize, beam, on_gpu)
    # The result is opened first, so that it fails now, if at all, and not after the work.
    with journal_for(result, identity) as journal, open_whole(result) as file:
        decoder = BatchDecoder(searcher, reader, precision, language)
        timing = _fill(journal, decoder, groups, Ranking(dictionary, options))
        write_utts(file, journal.entries(), mark)
    logger.info("%s: %s", result, timing)


def _settings(options: DecodeOptions) -> dict[str, object]:
    """Return the options that bear on the result."""
    return {name: value for name, value in flatten(options).items() if name not in _INCIDENTAL}


def _reader(trained: Trained, searcher: Searcher, options: DecodeOptions) -> BatchReader:
    model, description, description_path = trained
    if options.preprocess_conf:
        preprocess = Preprocess.read(options.preprocess_conf)
    else:
        preprocess = description.preprocess(description_path)
    return BatchReader(
        options.data_json,
        preprocess,
        description.features,
        max(member.parts.encoder.min_frames for member in searcher.models),
        model.network.options.reads_ids(model.task, model.family),
        options.limits.max_frames,
    )


def _fill(
    journal: Journal, decoder: BatchDecoder, groups: Sequence[Utterances], ranking: Ranking
) -> Timing:
    started, cut = time.monotonic(), []
    groups = [group for group in groups if not all(key in journal for key in group.ids())]
    finished = side_by_side(decoder, groups, decoder.precision.device)
    for group, found in tqdm(finished, total=len(groups), unit="batch", disable=None, leave=False):
        found = {key: ranking(nbest) for key, nbest in found.items()}
        entries = {u.id: result_entry(u, found[u.id], ranking.dictionary) for u in group}
        journal.add(entries)
        cut += [key for key, nbest in found.items() if nbest[0].truncated]
        for key, entry in entries.items():
            logger.debug("%s: %s", key, entry["output"][0]["rec_text"])
    if cut:
        logger.warning("the length cap cut the result for %s; see --maxlenratio", first_few(cut))
    frames = sum(int(group.column("frames").sum()) for group in groups)
    return Timing(sum(map(len, groups)), frames, time.monotonic() - started)
