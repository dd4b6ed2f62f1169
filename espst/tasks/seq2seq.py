"""The tasks of speech translation, speech recognition and text translation."""

import functools
import logging
import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from espst.base.errors import InputError, first_few
from espst.base.options import changed, flatten, updated
from espst.data.data_json import DataJson
from espst.data.utterances import Utterances, frames_for_ctc
from espst.models.config import ModelConfig
from espst.models.loading import LoadedModel, load_model
from espst.models.locating import model_file
from espst.models.pretrained_settings import as_stored, pretrained_values
from espst.models.registry import find_model
from espst.models.rnn_network import RnnNetwork
from espst.models.run_inputs import RunInputs
from espst.models.seq2seq import Seq2Seq
from espst.models.trained_rows import RowTexts, TrainedRows
from espst.models.transfer import freeze, transfer, transfer_decoder, transfer_shared
from espst.models.translator import Teacher, Translator
from espst.nets.embedding import NgramEmbedding
from espst.pretrained.encoder import PretrainedEncoder
from espst.pretrained.tuning import pretrained_modules
from espst.tasks.datasets import Datasets
from espst.tasks.decoding_evaluator import DecodingEvaluator, transcript_of
from espst.tasks.extensions import FrozenStart, ScheduledSampling, perplexity
from espst.tasks.fingerprint import model_digests
from espst.tasks.plots import alignment_plot_fns
from espst.tasks.seq2seq_options import MtTrainOptions, Seq2SeqTrainOptions, TeacherOptions
from espst.tasks.task import Extensions, Task
from espst.text.dictionary import Dictionary
from espst.training.extensions.evaluator import Evaluator
from espst.training.extensions.figure_report import PlotFn
from espst.training.metrics import ACC, BLEU, LOSS, Metric
from espst.training.optimizers import SlowGroup

logger = logging.getLogger(__name__)


class Seq2SeqTask(Task):
    best_models: ClassVar[Mapping[Metric, str]] = {
        metric: f"model.{metric.name}.best" for metric in (LOSS, ACC, BLEU)
    }
    plot_files: ClassVar[tuple[str, ...]] = (
        "loss.png",
        "acc.png",
        "bleu.png",
        "cer.png",
        "ppl.png",
        "att_ws",
        "ctc_prob",
    )
    options: Seq2SeqTrainOptions
    model: Seq2Seq

    def __init__(self, options: Seq2SeqTrainOptions) -> None:
        super().__init__(options := _with_pretrained_settings(options))
        self.spec = find_model(options.task, options.model.network.model_module)
        self.width = options.model.network.adim
        data = self.read_data()
        self.model = model = self.make_model(data)
        target = "transcript" if model.task == "asr" else "translation"
        data = data.long_enough(model.parts.encoder.min_frames)
        self.data = data.with_text(target, model.multilingual)
        if isinstance(options, MtTrainOptions) and options.makes_up_pairs:
            self.data = self.data.with_made_up_pairs(options.phrase_splicing, options.phrase_mixing)
        _check(self.data, model)
        _prepare(model, self.data, options)
        self._evaluator = DecodingEvaluator(
            _valid_for_ctc(self.data, model), model, options.validation
        )

    def read_data(self) -> Datasets:
        task, network = self.options.task, self.options.model.network
        discrete = network.reads_ids(task, self.spec.family or self.spec.cls.family)
        return Datasets.read(self.options.data, speech=task != "mt", discrete=discrete)

    def make_model(self, data: Datasets) -> Seq2Seq:
        return self.spec.make(data.width, len(data.dictionary), self.options.model, data.source)

    def model_config(self) -> ModelConfig:
        options, data, network = self.options, self.data, self.options.model.network
        arguments = flatten(options) | {
            "model_module": self.spec.name,
            "espst_task": options.task,
            "preprocess_steps": data.preprocess.to_json(),
            "pretrained_settings": network.transformer.pretrained_settings,
            "pretrained_kind": network.pretrained.pretrained_kind,
            "pretrained_model_settings": network.pretrained.pretrained_model_settings,
        }
        return ModelConfig(data.width, data.dictionary, as_stored(arguments), data.source)

    def metrics(self) -> list[Metric]:
        return list(map(Metric.named, self._evaluator.reported()))

    def digests(self) -> dict[str, str]:
        models = model_digests(self._starts() | {"the teacher": self.options.distillation.teacher})
        unused = ["the teacher", *["init's model"] * (not self.options.transfer.init)]
        return super().digests() | dict.fromkeys(unused, "none") | models

    def _starts(self) -> dict[str, Path | None]:
        own = self.options.transfer
        starts = {"init": own.init, "enc-init": own.enc_init, "dec-init": own.dec_init}
        return {f"{flag}'s model": path for flag, path in starts.items()}

    def rows(self, part: slice = slice(None)) -> Iterator[RowTexts]:
        data = self.data
        for own in data.train.utterances.take(part):
            first, second = data.dictionary.text(own.target.ids), own.source.ids
            if self.model.task == "asr":
                yield RowTexts(own.id, first, "")
            else:  # a text translator may have been given no dictionary for its source
                is_known = max(second, default=0) < len(data.transcripts)
                yield RowTexts(own.id, data.transcripts.text(second * is_known), first)

    def trained_rows(self) -> TrainedRows:
        starts = (path for path in self._starts().values() if path and path.exists())
        earlier = (TrainedRows.beside(model_file(path)) for path in starts)
        count = len(self.data.train.utterances)
        return functools.reduce(operator.or_, earlier, TrainedRows.of_parts(self.rows, count))

    def can_start_from(self, earlier: RunInputs) -> bool:
        """Say whether the weights of a run with the same options would still mean the same."""
        if earlier.difference(self.data.train.some_locations()) == "feature settings":
            return False
        now = self.fingerprint.data
        is_respelt = any(earlier.digests.get(name) != now[name] for name in now if "dict" in name)
        return not (is_respelt and self.model.network.options.pretrained.pretrained_model)

    def initialise(self) -> None:
        model, config, options = self.model, self.model_config(), self.options.transfer
        for own in model.modules():
            if isinstance(own, NgramEmbedding):
                own.ignore_accents((config.source or config.dictionary).tokens)
        if options.init:
            transfer_shared(model, config, options.init)
        if options.enc_init:
            transfer(model, config, options.enc_init, _parts(model, options.enc_init_mods))
        if options.dec_init:
            transfer_decoder(model, config, options.dec_init, _parts(model, options.dec_init_mods))

    def layers(self) -> Sequence[nn.Module]:
        return self.model.repeated_layers()

    def slow_group(self) -> SlowGroup:
        tuned = [own for part in pretrained_modules(self.model) for own in part.tuned_parameters()]
        method = self.options.model.network.pretrained.tuning.pretrained_tuning
        usual = 1e-4 if method == "all" else 1e-3
        if self.options.training.optimizer.opt in ("adadelta", "sgd"):  # whose rates mean otherwise
            usual = math.inf
        peak = self.options.transfer.pretrained_lr
        return SlowGroup(tuned, usual if peak is None else peak)

    def make_evaluator(self) -> Evaluator:
        return self._evaluator

    def extensions(self) -> Extensions:
        model, rnn = self.model, self.model.network.options.rnn
        own = [perplexity()] if model.task == "mt" else []
        if model.family == "rnn" and rnn.sampling_probability:
            own.insert(
                0, ScheduledSampling(model, rnn.sampling_probability, rnn.sampling_ramp_iters)
            )
        encoders = [own for own in model.modules() if isinstance(own, PretrainedEncoder)]
        if encoders and (share := self.options.transfer.pretrained_frozen_share):
            return [*own, FrozenStart(encoders, int(share * self.total_updates))]
        return own

    def plot_fns(self) -> Sequence[PlotFn]:
        return alignment_plot_fns(self.data, self.model, self.options.validation)


def _parts(model: Seq2Seq, prefixes: tuple[str, ...]) -> tuple[str, ...]:
    """ESPnet1's defaults name an RNN's parts, which mean the same in any other family."""
    others = {("enc.enc.",): ("encoder",), ("att.", "dec."): ("decoder",)}
    return prefixes if model.family == "rnn" else others.get(prefixes, prefixes)


def _with_pretrained_settings(options: Seq2SeqTrainOptions) -> Seq2SeqTrainOptions:
    network, files = options.model.network, options.data
    if not (network.transformer.pretrained_encoder or network.pretrained.pretrained_model):
        return options
    target, source = (Dictionary.read(path) for path in (files.dict, files.src_dict or files.dict))
    return updated(options, pretrained_values(network, options.task, target, source))


def _prepare(model: Seq2Seq, data: Datasets, options: Seq2SeqTrainOptions) -> None:
    """Give the model what only training needs."""
    freeze(model, options.transfer.freeze_mods)
    if model.family == "rnn" and model.network.options.pretrained.pretrained_model:
        raise InputError("pretrained-model does not go with an RNN; remove model-module")
    if isinstance(model.network, RnnNetwork) and model.network.options.rnn.lsm_type:
        model.network.prior = _unigram(data)
    if (path := options.distillation.teacher) and isinstance(model, Translator):
        model.teacher = load_teacher(path, options.distillation, model, data)
    elif unused := changed(options.distillation):
        logger.warning("%s has no effect without --teacher", unused[0].key)


def _unigram(data: Datasets) -> torch.Tensor:
    """Weigh each token by the number of targets that hold it, but at least 1; blank gets none."""
    counts = Counter(i for u in data.train.utterances for i in {*u.target.ids, data.dictionary.end})
    weights = torch.tensor([0.0, *(max(counts[i], 1) for i in range(1, len(data.dictionary)))])
    return weights / weights.sum()


def _check(data: Datasets, model: Seq2Seq) -> None:
    for warning in model.warnings():
        logger.warning("%s", warning)
    if model.task == "st" and model.reported(True) != model.reported(False):
        _check_transcripts(data)
    if model.parts.ctc is not None:
        _check_ctc_targets(data.train, model, "add no CTC loss")
    data.try_features()


def _check_transcripts(data: Datasets) -> None:
    lacking = int((data.train.utterances.column("source") == 0).sum())
    if lacking == len(data.train.utterances):
        raise InputError(
            f"{data.train.path}: has no transcripts, which the ASR and MT losses need; "
            "give --asr-weight 0 --mt-weight 0, or add transcripts with update_json.sh"
        )
    if lacking:
        path = data.train.path
        logger.info("%s: %d utterances have no transcript, and train ST alone", path, lacking)


def _too_long_for_ctc(utterances: Utterances, model: Seq2Seq) -> tuple[list[str], int]:
    """Return the utterances whose transcripts are, and how many have a transcript."""
    tokens = utterances.column("target" if model.task == "asr" else "source")
    lengths = model.parts.encoder.output_lengths(torch.tensor(utterances.column("frames"))).numpy()
    doubtful = 2 * tokens > lengths  # the others would fit even if every token were a repeat
    pairs = zip(utterances.take(doubtful), lengths[doubtful].tolist(), strict=True)
    unfit = [u.id for u, length in pairs if frames_for_ctc(transcript_of(u, model).ids) > length]
    return unfit, int((tokens > 0).sum())


def _check_ctc_targets(data: DataJson, model: Seq2Seq, effect: str) -> list[str]:
    unfit, transcribed = _too_long_for_ctc(data.utterances, model)
    problem = f"{data.path}: the transcripts of {first_few(unfit, 20)} are too long for CTC"
    if unfit and len(unfit) == transcribed:
        raise InputError(f"{problem}, and none fits; use larger tokens, or give --mtlalpha 0")
    if unfit:
        logger.warning("%s, and %s", problem, effect)
    return unfit


def _valid_for_ctc(data: Datasets, model: Seq2Seq) -> Datasets:
    """A transcript that cannot fit has no loss, which would pass for a perfect one."""
    if model.parts.ctc is None:
        return data
    unfit = set(_check_ctc_targets(data.valid, model, "are left out of validation"))
    kept = data.valid.utterances.take(
        np.array([key not in unfit for key in data.valid.utterances.ids()])
    )
    return replace(data, valid=replace(data.valid, utterances=kept))


def load_teacher(path: Path, options: TeacherOptions, student: Seq2Seq, data: Datasets) -> Teacher:
    trained = load_model(path, None, allowed=student.network.options.model_module)
    if problem := _mismatch(trained, student, data):
        raise InputError(f"--teacher: {path} {problem}")
    return Teacher(trained.model, options.teacher_weight, options.teacher_temperature)


def _mismatch(teacher: LoadedModel, student: Seq2Seq, data: Datasets) -> str | None:
    model, config, _ = teacher
    if model.task == "asr":
        return "is a recogniser; give an MT or ST model"
    if config.dictionary.tokens != data.dictionary.tokens:
        return "has another vocabulary; train it with this dictionary"
    if model.multilingual != student.multilingual:
        return "differs in `multilingual`; give both models the same"
    if model.task == "st":
        fits = student.task == "st" and config.features == data.width
        return None if fits else "reads other features than this data has; give a text translator"
    if not data.train.utterances.column("source").all():
        return "translates text, and some utterances have no transcript; give an ST teacher"
    tokens = data.width if student.task == "mt" else len(data.transcripts)
    theirs, ours = config.source, data.source
    if config.features != tokens or (theirs and ours and theirs.tokens != ours.tokens):
        return "has another source vocabulary; train it with this data's"
    return None
