"""The tasks of speech translation, speech recognition and text translation."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from espst.base.errors import InputError, first_few
from espst.base.options import build, changed, flatten
from espst.data.utterances import frames_for_ctc
from espst.models.description import Description
from espst.models.registry import find_model
from espst.models.rnn_network import RnnNetwork
from espst.models.seq2seq import Seq2Seq
from espst.models.transfer import freeze, transfer, transfer_decoder
from espst.models.translator import Translator
from espst.nets import pretrained
from espst.tasks.alignment_plots import alignment_painters
from espst.tasks.datasets import Datasets
from espst.tasks.decoding_evaluator import DecodingEvaluator, transcript_of
from espst.tasks.perplexity import perplexity
from espst.tasks.sampling import ScheduledSampling
from espst.tasks.seq2seq_options import Seq2SeqTrainOptions, TransferOptions
from espst.tasks.task import Identity, Task, model_digests
from espst.tasks.teaching import load_teacher
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

Data = TypeVar("Data", bound=Datasets)


def make_task(options: Seq2SeqTrainOptions) -> Task:
    return make_parts(options)[0]


def make_parts(options: Seq2SeqTrainOptions) -> tuple[Task, Datasets, Seq2Seq]:
    options = _with_pretrained_settings(options)
    task, network = options.task, options.model.network
    kind = find_model(task, network.model_module)
    discrete = network.reads_ids(task, kind.family or kind.cls.family)
    data = Datasets.read(options.data, speech=task != "mt", discrete=discrete)
    model = kind.make(data.width, len(data.dictionary), options.model, data.source)
    data = usable(data, model)
    return task_of(options, data, model, kind.name, {}), data, model


def usable(data: Data, model: Seq2Seq) -> Data:
    target = "transcript" if model.task == "asr" else "translation"
    return data.long_enough(model.parts.encoder.min_frames).with_text(target, model.multilingual)


def task_of(
    options: Seq2SeqTrainOptions, data: Datasets, model: Seq2Seq, name: str, more: dict[str, object]
) -> Task:
    """model.json holds the model's `name`, and `more`."""
    task, network = options.task, options.model.network
    _check(data, model)
    _prepare(model, data, options)
    stored = flatten(options) | more | {"model_module": name, "espst_task": task}
    stored["preprocess_steps"] = data.preprocess.describe()
    description = Description(data.width, data.dictionary, stored, data.source)
    evaluator = DecodingEvaluator(data, model, options.validation)
    return Task(
        identity=Identity.of(task, options, data.digests() | _model_digests(options)),
        description=description,
        model=model,
        width=network.adim,
        layers=model.repeated_layers(),
        initialise=lambda: _initialise(model, description, options.transfer),
        batches=data.training_loader(options.training.run),
        evaluator=evaluator,
        curves=evaluator.curves(),
        painters=alignment_painters(data, model, options.validation),
        extensions=list(_extensions(model)),
    )


def _with_pretrained_settings(options: Seq2SeqTrainOptions) -> Seq2SeqTrainOptions:
    """They go into model.json, so that decoding needs neither the hub nor the model's folder."""
    chosen = options.model.network.transformer
    if not chosen.pretrained_encoder:
        return options
    settings = pretrained.describe(chosen.pretrained_encoder, chosen.pretrained_layers)
    return build(type(options), flatten(options) | {"pretrained_settings": settings})


def _prepare(model: Seq2Seq, data: Datasets, options: Seq2SeqTrainOptions) -> None:
    """Give the model what only training needs."""
    freeze(model, options.transfer.freeze_mods)
    if isinstance(model.network, RnnNetwork) and model.network.options.rnn.lsm_type:
        model.network.prior = _unigram(data)
    if (path := options.distillation.teacher) and isinstance(model, Translator):
        model.teacher = load_teacher(path, options.distillation, model, data)
    elif unused := changed(options.distillation):
        logger.warning("%s has no effect without --teacher", unused[0].key)


def _model_digests(options: Seq2SeqTrainOptions) -> dict[str, str]:
    transfer, teacher = options.transfer, options.distillation.teacher
    starts = {"enc-init's model": transfer.enc_init, "dec-init's model": transfer.dec_init}
    return {"the teacher": "none"} | model_digests(starts | {"the teacher": teacher})


def _initialise(model: Seq2Seq, description: Description, options: TransferOptions) -> None:
    for module in model.modules():
        if isinstance(module, pretrained.PretrainedEncoder):
            module.load(model.network.options.transformer.pretrained_encoder or "")
    if options.enc_init:
        transfer(model, description, options.enc_init, options.enc_init_mods)
    if options.dec_init:
        transfer_decoder(model, description, options.dec_init, options.dec_init_mods)


def _extensions(model: Seq2Seq) -> Iterator[Callable[[Trainer], None]]:
    rnn = model.network.options.rnn
    if model.family == "rnn" and rnn.sampling_probability:
        yield ScheduledSampling(model, rnn.sampling_probability, rnn.sampling_ramp_iters)
    if model.task == "mt":
        yield perplexity()


def _unigram(data: Datasets) -> torch.Tensor:
    """Weigh each token by the number of targets that hold it, but at least 1; blank gets none."""
    counts = Counter(
        index for u in data.train.utterances for index in {*u.target.ids, data.dictionary.end}
    )
    weights = torch.tensor(
        [0.0, *(max(counts[index], 1) for index in range(1, len(data.dictionary)))]
    )
    return weights / weights.sum()


def _check(data: Datasets, model: Seq2Seq) -> None:
    for remark in model.remarks():
        logger.warning("%s", remark)
    if model.task == "st" and model.reported(True) != model.reported(False):
        _check_transcripts(data)
    if model.parts.ctc is not None:
        _check_ctc_targets(data, model)
    data.try_features()


def _check_transcripts(data: Datasets) -> None:
    lacking = int((data.train.utterances.column("source") == 0).sum())
    if lacking == len(data.train.utterances):
        raise InputError(
            f"{data.train.path}: has no transcripts, which the ASR and MT losses need; "
            "give --asr-weight 0 --mt-weight 0, or add transcripts with update_json.sh"
        )
    if lacking:
        logger.info(
            "%s: %d utterances have no transcript, and train ST alone",
            data.train.path,
            lacking,
        )


def _check_ctc_targets(data: Datasets, model: Seq2Seq) -> None:
    utterances = data.train.utterances
    tokens = utterances.column("target" if model.task == "asr" else "source")
    lengths = model.parts.encoder.output_lengths(torch.tensor(utterances.column("frames"))).numpy()
    doubtful = 2 * tokens > lengths  # the others would fit even if every token were a repeat
    pairs = zip(utterances.take(doubtful), lengths[doubtful].tolist(), strict=True)
    unfit = [u.id for u, length in pairs if frames_for_ctc(transcript_of(u, model).ids) > length]
    problem = f"{data.train.path}: the transcripts of {first_few(unfit, 20)} are too long for CTC"
    if len(unfit) == (tokens > 0).sum():
        raise InputError(f"{problem}, and none fits; use larger tokens, or give --mtlalpha 0")
    if unfit:
        logger.warning("%s, and add no CTC loss", problem)
