"""The semi-supervised training task: ASR or ST with unpaired speech and text."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch.optim import Optimizer

from espst.base.checkpoint import weights_digest
from espst.base.errors import InputError
from espst.models.seq2seq import Seq2Seq
from espst.models.transfer import transfer_whole
from espst.semisupervised import adversarial, eodm
from espst.semisupervised.options import SemiTrainOptions, UnpairedOptions
from espst.semisupervised.sentences import SoftSentences
from espst.semisupervised.streams import (
    SPEECH,
    TEXT,
    StreamProgress,
    unpaired_speech,
    unpaired_text,
)
from espst.tasks.datasets import Datasets
from espst.tasks.fingerprint import model_digests
from espst.tasks.seq2seq import Seq2SeqTask
from espst.tasks.task import Extensions
from espst.text.dictionary import Dictionary
from espst.training.extensions.figure_report import PlotFn, curves
from espst.training.updater import Updater

logger = logging.getLogger(__name__)


class _Method(NamedTuple):
    """A method's updater, extra data streams, digests of its other inputs, and logged curves."""

    updater: Callable[..., Updater]
    streams: dict[str, Datasets]
    digests: dict[str, str]
    curves: Sequence[str]


class SemiSupervisedTask(Seq2SeqTask):
    plot_files = (*Seq2SeqTask.plot_files, "adversarial.png", "eodm.png")
    options: SemiTrainOptions

    def __init__(self, options: SemiTrainOptions) -> None:
        super().__init__(options)
        own, pairs, updates = options.unpaired, self.data, self.total_updates
        if own.supervised_iters >= updates:
            logger.warning(
                "supervised-iters leaves none of the %d updates for %s", updates, own.method
            )
        self._sentences = _sentences(self.model, own.text_side)
        dictionary = pairs.transcripts if own.text_side == "transcript" else pairs.dictionary
        self._method = _method(own, dictionary)
        self._sets = {SPEECH: unpaired_speech(pairs, own)} | self._method.streams
        run = options.training.run
        self._streams = {name: data.training_loader(run) for name, data in self._sets.items()}

    def digests(self) -> dict[str, str]:
        sets = {f"the unpaired {name}": own.digest(own.train) for name, own in self._sets.items()}
        start = model_digests({"model-init's model": self.options.unpaired.model_init})
        return sets | super().digests() | self._method.digests | start

    def initialise(self) -> None:
        if start := self.options.unpaired.model_init:
            transfer_whole(self.model, self.model_config(), start)
        super().initialise()

    def make_updater(self, optimizer: Optimizer, **settings: Any) -> Updater:
        iterators, own = {"main": self.batches, **self._streams}, self.options.unpaired
        return self._method.updater(iterators, optimizer, self._sentences, own, **settings)

    def before_validation(self) -> Extensions:
        return [StreamProgress(self._streams)]

    def plot_fns(self) -> Sequence[PlotFn]:
        own = curves(self.options.unpaired.method, self._method.curves, "epoch")
        return [*super().plot_fns(), own]


def _sentences(model: Seq2Seq, side: str) -> SoftSentences:
    ctc = model.parts.ctc if side == "transcript" else model.parts.target_ctc
    if ctc is None:
        flags = "asr-weight and mtlalpha" if model.task == "st" else "mtlalpha"
        flags = flags if side == "transcript" else "translation-ctc-weight"
        raise InputError(f"unpaired text needs CTC on the {side}; give {flags} above 0")
    return SoftSentences(model, ctc)


def _method(options: UnpairedOptions, dictionary: Dictionary) -> _Method:
    if options.method == "adversarial":
        own = options.adversarial
        assert own.unpaired_text
        text = unpaired_text(own.unpaired_text, dictionary, own.text_batch_size)
        return _Method(adversarial.AdversarialUpdater, {TEXT: text}, {}, adversarial.CURVES)
    assert options.eodm.ngrams
    loss = eodm.read_loss(options.eodm.ngrams, dictionary, options.eodm.eodm_memory)
    digest = weights_digest([dict(loss.named_buffers())])
    updater = functools.partial(eodm.EodmUpdater, loss=loss)
    return _Method(updater, {}, {"the n-grams": digest}, eodm.CURVES)
