"""The extension that computes the loss and statistics on a validation set."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import nn

from espst.base.errors import InputError, first_few
from espst.devices.memory import retry_on_oom
from espst.training import distributed
from espst.training.extension import Extension
from espst.training.iterators import EpochIterator
from espst.training.objective import Objective, StatisticSums
from espst.training.randomness import evaluating
from espst.training.reporter import report
from espst.training.trainer import PRIORITY_WRITER, Trainer

logger = logging.getLogger(__name__)


class Evaluator(Extension):
    """Reports a model's loss and statistics over a whole set, as `validation/main/...`.

    Args:
        batches: gives the same batches on every pass: a list, a DataLoader or an EpochIterator.
            In a job of several processes, it should give each its own share.
        eval_func: called on each batch in place of the model, like the updater's `loss_func`.
    """

    trigger = (1, "epoch")
    priority = PRIORITY_WRITER
    default_name = "validation"

    def __init__(
        self,
        batches: Iterable[Any],
        model: nn.Module,
        *,
        eval_func: Callable[..., Any] | None = None,
    ) -> None:
        self._batches = batches
        self._model = model
        self._eval_func = eval_func
        self._totals: Mapping[str, int] | None = None
        self._left_out: set[str] = set()

    def __call__(self, trainer: Trainer) -> None:
        distributed.broadcast_buffers(self._model)
        with evaluating(self._model):
            values = self.evaluate(trainer)
        report({f"{self.name}/{key}": value for key, value in values.items()})

    def evaluate(self, trainer: Trainer) -> dict[str, float]:
        """Return values such as `main/loss`. Override this to add others."""
        objective = Objective(self._model, trainer.updater.precision, self._eval_func)
        if self._left_out:  # they get another chance with the new weights
            self._left_out, self._totals = set(), None
        values = self._statistics(objective)
        if math.isfinite(values.get("main/loss", 0)) or not self._leave_out_non_finite(objective):
            return values
        self._totals = None
        return self._statistics(objective)

    def _statistics(self, objective: Objective) -> dict[str, float]:
        if self._totals is None:
            self._totals = objective.totals(self.one_pass())
        sums, totals = StatisticSums(), self._totals
        for batch in self.one_pass():
            retry_on_oom(lambda part: objective.forward(part, totals, sums), batch)
        return sums.over_all_processes()

    def _leave_out_non_finite(self, objective: Objective) -> bool:
        """Find the utterances that spoil the loss, if the batches name theirs; say if any do."""
        totals, losses = self._totals or {}, dict[str, float]()
        for batch in (batch for batch in self.one_pass() if hasattr(batch, "ids")):
            for row, key in enumerate(batch.ids):
                alone = batch.part(slice(row, row + 1))
                losses[key] = float(objective.forward(alone, totals, StatisticSums()))
        losses = {k: v for share in distributed.all_gather(losses) for k, v in share.items()}
        self._left_out = {key for key, loss in losses.items() if not math.isfinite(loss)}
        if losses and len(self._left_out) == len(losses):
            raise InputError(
                "every validation utterance gives a NaN or infinite loss; check their features, "
                "or if training has diverged, lower the learning rate"
            )
        if self._left_out:
            named = first_few(sorted(self._left_out), 20)
            logger.warning("%s: the loss is NaN or infinite; left out of validation", named)
        return bool(self._left_out)

    def one_pass(self) -> Iterator[Any]:
        source = self._batches
        for batch in source.batches(0, 0) if isinstance(source, EpochIterator) else source:
            kept = [key not in self._left_out for key in getattr(batch, "ids", ())]
            if batch is not None and all(kept):
                yield batch
            elif any(kept):
                yield batch.rows(torch.tensor(kept))
