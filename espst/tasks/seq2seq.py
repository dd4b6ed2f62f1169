"""The tasks of speech translation, speech recognition and text translation."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

import torch

from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.data.utterances import frames_for_ctc
from espst.models.description import Description
from espst.models.networks import RnnNetwork
from espst.models.registry import find_model
from espst.models.seq2seq import Seq2Seq
from espst.models.transfer import freeze, transfer, transfer_decoder
from espst.tasks.alignment_plots import alignment_painters
from espst.tasks.datasets import Datasets
from espst.tasks.decoding_evaluator import DecodingEvaluator, transcript_of
from espst.tasks.perplexity import perplexity
from espst.tasks.sampling import ScheduledSampling
from espst.tasks.seq2seq_options import Seq2SeqTrainOptions
from espst.tasks.task import Identity, Task
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)


def make_task(options: Seq2SeqTrainOptions) -> Task:
    task, network = options.task, options.model.network
    kind = find_model(task, network.model_module)
    discrete = network.reads_ids(task, kind.family or kind.cls.family)
    data = Datasets.read(options.data, speech=task != "mt", discrete=discrete)
    model = kind.make(data.width, len(data.dictionary), options.model)
    target = "transcript" if task == "asr" else "translation"
    data = data.usable(model.parts.encoder.min_frames, target, model.multilingual)
    _check(data, model)
    freeze(model, options.transfer.freeze_mods)
    if isinstance(model.network, RnnNetwork) and network.rnn.lsm_type:
        model.network.prior = _unigram(data)
    stored = {"model_module": kind.name, "preprocess_steps": data.preprocess.describe()}
    evaluator = DecodingEvaluator(data, model, options.validation)

    def initialise() -> None:
        chosen = options.transfer
        if chosen.enc_init:
            transfer(model, data.dictionary, chosen.enc_init, chosen.enc_init_mods)
        if chosen.dec_init:
            transfer_decoder(model, data.dictionary, chosen.dec_init, chosen.dec_init_mods)

    return Task(
        identity=Identity.of(task, options, data.digests()),
        description=Description(data.width, data.dictionary, flatten(options) | stored),
        model=model,
        width=network.adim,
        layers=model.repeated_layers(),
        initialise=initialise,
        batches=data.training_loader(options.training.run),
        evaluator=evaluator,
        curves=evaluator.curves(),
        painters=alignment_painters(data, model, options.validation),
        extensions=list(_extensions(model)),
    )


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
