"""Translate or recognise a data.json."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.base.writing import atomic_open, is_stream
from espst.data.batch import Batch, BatchReader
from espst.data.batching import decoding_groups
from espst.data.data_json import SHARD, DataJson, DictionaryCheck, write_utts
from espst.data.utterances import Utterances
from espst.decoding.batch import Decoded, decode_batch
from espst.decoding.journal import Journal, input_digest, open_journal, system_digest
from espst.decoding.options import DecodeOptions, StTransOptions
from espst.decoding.pieces import Cutter
from espst.decoding.results import TRANSCRIPT, decoding_origin, result_entry, set_rivals_aside
from espst.decoding.searcher import Searcher
from espst.decoding.system import MbrReranker, language_token, make_searcher, move_to_device
from espst.decoding.timing import Timing
from espst.devices.precision import Precision
from espst.devices.selection import choose_device
from espst.devices.threads import thread_map, workers_on
from espst.models.loading import LoadedModel, load_model
from espst.models.locating import model_file
from espst.models.run_inputs import RunInputs
from espst.search.hypotheses import Hypothesis
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

# These change no result, or name files whose content counts instead.
_INCIDENTAL = {"batchsize", "verbose", "max_frames", "model", "ensemble", "rnnlm", "check_inputs"}
_INCIDENTAL |= {"result_label", "trans_json", "recog_json", "device"}


@dataclass(frozen=True)
class _GroupDecoder:
    """Turns utterances into the entries of a result.

    Attributes:
        language: the token that asks a multilingual model for one.
        transcripts: their dictionary, if they are to be written.
    """

    searcher: Searcher
    reranker: MbrReranker
    reader: BatchReader
    precision: Precision
    language: int
    cutter: Cutter | None
    transcripts: Dictionary | None

    def __call__(self, group: Utterances) -> dict[str, Any]:
        """An utterance that cannot be decoded is named, and gets an empty text."""
        (batch, skipped), target, found = self.reader.read(group), self.reranker.dictionary, {}
        if batch is not None:
            batch, cutter = batch.asking_for(self.language), self.cutter
            found = cutter.decode(batch, self._decode, target) if cutter else self._decode(batch)
        skipped |= {key: "gave no finite score" for key, own in found.items() if not own.nbests[0]}
        for key, reason in skipped.items():
            logger.warning("%s: %s %s; its result is empty", self.reader.path, key, reason)
            found[key] = Decoded([[Hypothesis([target.end], 0.0)]])
        entries = {u.id: result_entry(u, found[u.id].nbests[0], target) for u in group}
        if self.transcripts:
            for key, entry in entries.items():
                entry[TRANSCRIPT] = self.transcripts.text(found[key].heard)
        return entries

    def _decode(self, batch: Batch) -> dict[str, Decoded]:
        model = self.searcher.model
        ctc = model.parts.ctc if self.transcripts else None
        found = decode_batch(model, batch, self.precision, [self.searcher], ctc).items()
        return {key: own._replace(nbests=[self.reranker(own.nbests[0])]) for key, own in found}


def decode_json(options: DecodeOptions, preprocess: Preprocess | None = None) -> None:
    """`preprocess` replaces the steps that the options or the model name."""
    result = options.result_label
    if result.resolve() in (options.data_json.resolve(), options.model.resolve()):
        raise InputError(f"{result}: is an input; give another --result-label")
    precision = Precision(choose_device(options), options.dtype)
    trained = load_model(options.model, options.task, options.model_conf, options.model_module)
    searcher = make_searcher(trained, options)
    reader = _reader(trained, searcher, options, preprocess)
    data = DataJson.read(options.data_json, options.task != "mt", reader.check_length)
    models = list(map(model_file, [options.model, *map(Path, options.ensemble)]))
    _check_inputs(data, models, options)
    ngrams = [*filter(None, [options.fusion.ngram_model, options.transcript.src_ngram_model])]
    origin = decoding_origin(result, [*models, *filter(None, [options.fusion.rnnlm]), *ngrams])
    decoder = _group_decoder(trained, searcher, reader, precision, options)
    settings = [_settings(options), trained.config.arguments, reader.preprocess.to_json()]
    system = system_digest(searcher.modules, settings, [*reader.preprocess.files(), *ngrams])
    fingerprint = f"{system} {input_digest(data.utterances)}"
    mark = {SHARD: data.shard | {"system": system}} if data.shard else {}
    move_to_device(searcher, precision, options)
    on_gpu, beam = precision.device.type != "cpu", options.search.beam_size
    workers = workers_on(precision.device)
    groups = decoding_groups(data.utterances, options.batchsize, beam, on_gpu, workers)
    # The result is opened first, so that it fails now, if at all, and not after the work.
    with open_journal(result, fingerprint) as journal, atomic_open(result) as file:
        timing = _decode_into(journal, decoder, groups)
        write_utts(file, journal.entries(), mark)
        set_rivals_aside(result)
    if not is_stream(result):
        origin.write([origin.product])
    logger.info("%s: %s", result, timing)


def _group_decoder(
    trained: LoadedModel,
    searcher: Searcher,
    reader: BatchReader,
    precision: Precision,
    options: DecodeOptions,
) -> _GroupDecoder:
    model, config, _ = trained
    source, seconds = config.source or config.dictionary, options.piece_seconds
    if seconds and model.parts.ctc is None:
        raise InputError(
            f"--piece-seconds: {options.model} has no CTC on the transcript; remove it"
        )
    is_heard = isinstance(options, StTransOptions) and options.transcripts and model.parts.ctc
    return _GroupDecoder(
        searcher,
        MbrReranker(config.dictionary, options),
        reader,
        precision,
        language_token(trained, options.language, options.model),
        Cutter(model, source, precision, seconds) if seconds else None,
        source if is_heard else None,
    )


def _check_inputs(data: DataJson, models: Sequence[Path], options: DecodeOptions) -> None:
    """Refuse data that was prepared for another model, where its records tell."""
    advice = f"prepare it by `espst dump_for_model {models[0]}`, or give --check-inputs false"
    for model in models if options.check_inputs else ():
        if not (held := RunInputs.beside(model)):
            continue
        if unlike := held.difference(data.some_locations()) or _other_dictionary(data, held):
            raise InputError(f"{data.path}: was made with other {unlike} than {model}; {advice}")


def _other_dictionary(data: DataJson, held: RunInputs) -> str | None:
    """Only a model that reads text depends on the file's token ids."""
    sides = {"dict": [u.target for u in data.utterances if not u.location]}
    sides["src_dict"] = [u.source for u in data.utterances if not u.location]
    for option, texts in sides.items():
        if texts and (path := held.file(option)):
            fits = DictionaryCheck(Dictionary.read(path), path)
            try:
                for text in texts:
                    fits(text)
            except ValueError:
                return "dictionaries"
    return None


def _settings(options: DecodeOptions) -> dict[str, object]:
    """Return the options that bear on the result."""
    return {name: value for name, value in flatten(options).items() if name not in _INCIDENTAL}


def _reader(
    trained: LoadedModel, searcher: Searcher, options: DecodeOptions, preprocess: Preprocess | None
) -> BatchReader:
    model, config, config_path = trained
    if options.preprocess_conf:
        preprocess = Preprocess.read(options.preprocess_conf)
    elif preprocess is None:
        preprocess = config.preprocess(config_path)
    return BatchReader(
        options.data_json,
        preprocess,
        config.features,
        max(member.parts.encoder.min_frames for member in searcher.models),
        model.network.options.reads_ids(model.task, model.family),
        options.limits.max_frames,
    )


def _decode_into(journal: Journal, decoder: _GroupDecoder, groups: Sequence[Utterances]) -> Timing:
    started, cut = time.monotonic(), []
    groups = [group for group in groups if not all(key in journal for key in group.ids())]
    finished = thread_map(decoder, groups, decoder.precision.device)
    for _, entries in tqdm(finished, total=len(groups), unit="batch", disable=None, leave=False):
        journal.add(entries)
        cut += [key for key, entry in entries.items() if entry["output"][0].get("truncated")]
        for key, entry in entries.items():
            logger.debug("%s: %s", key, entry["output"][0]["rec_text"])
    if cut:
        logger.warning("the length cap cut the result for %s; see --maxlenratio", first_few(cut))
    frames = sum(int(group.column("frames").sum()) for group in groups)
    return Timing(sum(map(len, groups)), frames, time.monotonic() - started)
