"""The extension that computes the loss and statistics on a validation set."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from torch import nn

from espst.devices.memory import retry_on_oom
from espst.training import distributed
from espst.training.extension import Extension
from espst.training.iterators import EpochIterator
from espst.training.objective import Objective, StatisticSums
from espst.training.randomness import evaluating
from espst.training.reporter import report
from espst.training.trainer import PRIORITY_WRITER, Trainer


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

    def __call__(self, trainer: Trainer) -> None:
        distributed.broadcast_buffers(self._model)
        with evaluating(self._model):
            values = self.evaluate(trainer)
        report({f"{self.name}/{key}": value for key, value in values.items()})

    def evaluate(self, trainer: Trainer) -> dict[str, float]:
        """Return values such as `main/loss`. Override this to add others."""
        objective = Objective(self._model, trainer.updater.precision, self._eval_func)
        if self._totals is None:
            self._totals = objective.totals(self.one_pass())
        sums, totals = StatisticSums(), self._totals

        for batch in self.one_pass():
            retry_on_oom(lambda part: objective.forward(part, totals, sums), batch)
        return sums.over_all_processes()

    def one_pass(self) -> Iterator[Any]:
        source = self._batches
        batches = source.batches(0, 0) if isinstance(source, EpochIterator) else source
        return (batch for batch in batches if batch is not None)
