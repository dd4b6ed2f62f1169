"""LogReport, which averages observations into the JSON training log."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from espst.base.writing import write_json
from espst.training.extension import Extension, make_extension
from espst.training.reporter import Summary, report
from espst.training.trainer import PRIORITY_WRITER, Trainer
from espst.training.triggers import TriggerLike, get_trigger, restore, state_of

Record = dict[str, float]


class LogReport(Extension):
    """Averages the observations between firings of `trigger`, into the list `log` and a file.

    Args:
        keys: the values to keep; by default, every number.
    """

    first_rank_only = True

    def __init__(
        self,
        keys: Collection[str] | None = None,
        trigger: TriggerLike = (1, "epoch"),
        filename: str = "log",
    ) -> None:
        self.log: list[Record] = []
        self._keys = keys
        self._interval = get_trigger(trigger)
        self._filename = filename
        self._summary = Summary()

    def initialize(self, trainer: Trainer) -> None:
        if self.log:  # the file may be ahead of the snapshot from which the run resumes
            self._write(trainer)

    def __call__(self, trainer: Trainer) -> None:
        observation = trainer.observation
        keys = observation if self._keys is None else self._keys
        self._summary.add({key: observation[key] for key in keys if key in observation})
        if trainer.is_before_training or self._interval(trainer):
            updater = trainer.updater
            place = {"epoch": updater.epoch, "iteration": updater.iteration}
            means = self._summary.pop_means()
            self.log.append(means | place | {"elapsed_time": trainer.elapsed_time})
            self._write(trainer)

    def _write(self, trainer: Trainer) -> None:
        write_json(trainer.out / self._filename, self.log, sort_keys=False)

    def state_dict(self) -> dict[str, Any]:
        summary = self._summary.state_dict()
        return {"log": list(self.log), "summary": summary, "interval": state_of(self._interval)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.log = list(state["log"])
        self._summary.load_state_dict(state["summary"])
        restore(self._interval, state["interval"])


def log_of(trainer: Trainer) -> list[Record]:
    """Return the records so far, for extensions that present them."""
    log: list[Record] = trainer.get_extension("LogReport").log
    return log


def observe_value(key: str, function: Callable[[Trainer], Any]) -> Callable[[Trainer], None]:
    """Return an extension that reports `function(trainer)` as `key`, by default every epoch."""

    @make_extension(trigger=(1, "epoch"), priority=PRIORITY_WRITER)
    def observe(trainer: Trainer) -> None:
        report({key: function(trainer)})

    return observe
