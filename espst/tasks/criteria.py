"""The values of the log that a run stops by, decays by, and keeps its best models by."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from espst.base.errors import InputError
from espst.tasks.options import TrainOptions
from espst.training.metrics import LOSS, Metric
from espst.training.triggers import unreported

logger = logging.getLogger(__name__)

DECODING_SCORES = "bleu", "wer", "cer", "cer_ctc", "per"


class Criterion(NamedTuple):
    """A key of the log, and the option that names it."""

    flag: str
    key: str
    metric: Metric

    @classmethod
    def of_key(cls, flag: str, text: str) -> "Criterion":
        folder, slash, name = text.rpartition("/")
        return cls(flag, folder + slash + (metric := Metric.named(name)).name, metric)

    @classmethod
    def of_name(cls, flag: str, text: str) -> "Criterion":
        return cls(flag, (metric := Metric.named(text)).validation_key, metric)

    def check(self, known: Sequence[str]) -> None:
        if self.key not in known:
            raise InputError(f"{self.flag}: {unreported(self.key, known)}")


class Criteria(NamedTuple):
    """Each is None if the run has no use for it."""

    stopping: Criterion | None
    decay: Criterion | None
    averaging: Criterion | None

    @classmethod
    def of(cls, options: TrainOptions) -> "Criteria":
        own, average = options.stopping, options.run.average_metric
        stopping = Criterion.of_key("--early-stop-criterion", own.early_stop_criterion)
        decay = Criterion.of_name("--criterion", own.criterion.removesuffix("_eps_decay_only"))
        decays = own.criterion != "none" and not options.optimizer.is_scheduled
        return cls(
            stopping if own.patience else None,
            decay if decays else None,
            Criterion.of_name("the metric for averaging", average) if average else None,
        )

    def check(self, known: Sequence[str]) -> None:
        for criterion in filter(None, self):
            criterion.check(known)


def logged_keys(metrics: Sequence[Metric]) -> list[str]:
    """Return the keys of a task's own values. Only validation decodes."""
    trained = [own.training_key for own in metrics if own.name not in DECODING_SCORES]
    return [*trained, "main/grad_norm", *(own.validation_key for own in metrics)]


def without_accuracy(options: TrainOptions) -> TrainOptions:
    """CTC alone has no accuracy, which the defaults would follow."""
    stopping = options.stopping
    if stopping.patience and stopping.early_stop_criterion.endswith("main/acc"):
        stopping = replace(stopping, early_stop_criterion=LOSS.validation_key)
    if stopping.criterion == "acc" and not options.optimizer.is_scheduled:
        stopping = replace(stopping, criterion="loss")
    if stopping != options.stopping:
        logger.warning("this model has no accuracy, so the validation loss takes its place")
    return replace(options, stopping=stopping)
