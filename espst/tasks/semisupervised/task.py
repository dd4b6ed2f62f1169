"""The tasks of recognition and translation, with unpaired speech and text."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from espst.base.checkpoint import weights_digest
from espst.base.errors import InputError
from espst.models.semisupervised.sentences import Sentences
from espst.models.seq2seq import Seq2Seq
from espst.models.transfer import transfer_whole
from espst.tasks import seq2seq
from espst.tasks.datasets import Datasets
from espst.tasks.semisupervised import adversarial, eodm
from espst.tasks.semisupervised.options import (
    SemiAsrTrainOptions,
    SemiStTrainOptions,
    UnpairedOptions,
)
from espst.tasks.semisupervised.streams import SPEECH, TEXT, Progress, speech_alone, text_alone
from espst.tasks.task import Task, model_digests
from espst.text.dictionary import Dictionary
from espst.training.extensions.figure_report import curves
from espst.training.updater import Updater

logger = logging.getLogger(__name__)


class _Method(NamedTuple):
    """Its streams beside the speech, the digests of its other inputs, and what it logs."""

    updater: Callable[..., Updater]
    streams: dict[str, Datasets]
    digests: dict[str, str]
    curves: Sequence[str]


def make_task(options: SemiAsrTrainOptions | SemiStTrainOptions) -> Task:
    own, (task, pairs, model) = options.unpaired, seq2seq.make_parts(options)
    if own.supervised_iters >= (updates := task.updates(options.training)):
        logger.warning("supervised-iters leaves none of the %d updates for %s", updates, own.method)
    sentences = _sentences(model, own.text_side)
    method = _method(own, pairs.transcripts if own.text_side == "transcript" else pairs.dictionary)
    sets = {SPEECH: speech_alone(pairs, own)} | method.streams
    streams = {name: data.training_loader(options.training.run) for name, data in sets.items()}
    digests = {f"the unpaired {name}": data.digest(data.train) for name, data in sets.items()}
    digests |= task.identity.data | method.digests
    digests |= model_digests({"model-init's model": own.model_init})

    def updater(batches: Any, optimizer: Any, _: Seq2Seq, **settings: Any) -> Updater:
        return method.updater({"main": batches} | streams, optimizer, sentences, own, **settings)

    def initialise() -> None:
        if own.model_init:
            transfer_whole(model, task.description, own.model_init)
        task.initialise()

    return replace(
        task,
        identity=task.identity._replace(task=f"{options.task} by {own.method}", data=digests),
        initialise=initialise,
        updater=updater,
        before_validation=[Progress(streams)],
        painters=[*task.painters, curves(own.method, method.curves, "epoch")],
    )


def _sentences(model: Seq2Seq, side: str) -> Sentences:
    ctc = model.parts.ctc if side == "transcript" else model.parts.target_ctc
    if ctc is None:
        flags = "asr-weight and mtlalpha" if model.task == "st" else "mtlalpha"
        flags = flags if side == "transcript" else "translation-ctc-weight"
        raise InputError(f"unpaired text needs CTC on the {side}; give {flags} above 0")
    return Sentences(model, ctc)


def _method(options: UnpairedOptions, dictionary: Dictionary) -> _Method:
    if options.method == "adversarial":
        own = options.adversarial
        assert own.unpaired_text
        text = text_alone(own.unpaired_text, dictionary, own.text_batch_size)
        return _Method(adversarial.AdversarialUpdater, {TEXT: text}, {}, adversarial.CURVES)
    assert options.eodm.ngrams
    loss = eodm.read_loss(options.eodm.ngrams, dictionary, options.eodm.eodm_memory)
    digest = weights_digest([dict(loss.named_buffers())])
    updater = functools.partial(eodm.EodmUpdater, loss=loss)
    return _Method(updater, {}, {"the n-grams": digest}, eodm.CURVES)
