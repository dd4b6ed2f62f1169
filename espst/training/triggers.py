"""Triggers: predicates on the trainer, evaluated once an iteration.

Wherever a trigger is expected, `(period, "epoch")` or `(period, "iteration")` will do.
"""

import logging
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from espst.base.errors import InputError, first_few, suggestion
from espst.training import chainer_adapter, distributed
from espst.training.metrics import Metric
from espst.training.reporter import Observation, Summary, is_scalar
from espst.training.updater import Updater

Trigger = Callable[[Any], bool]  # takes the trainer
TriggerLike = Trigger | tuple[float, str] | None


__all__ = [
    "CompareValueTrigger",
    "EarlyStoppingTrigger",
    "IntervalTrigger",
    "MaxValueTrigger",
    "MinValueTrigger",
]

logger = logging.getLogger(__name__)


class _Trainer(Protocol):
    """What the triggers here read."""

    updater: Updater
    observation: Observation


@dataclass(frozen=True)
class IntervalTrigger:
    """Fires every `period` iterations or epochs. It has no state, so it can be shared."""

    period: float
    unit: str

    def __post_init__(self) -> None:
        if self.unit not in ("epoch", "iteration") or self.period <= 0:
            raise ValueError(f"expected a positive period of 'epoch' or 'iteration', not {self}")

    def __call__(self, trainer: _Trainer) -> bool:
        updater = trainer.updater
        if updater.iteration == 0:
            return False
        by_epoch = self.unit == "epoch"
        before = (updater.previous_epoch_detail or 0) if by_epoch else updater.iteration - 1
        return before // self.period != self.progress(trainer) // self.period

    def progress(self, trainer: _Trainer) -> float:
        return trainer.updater.epoch_detail if self.unit == "epoch" else trainer.updater.iteration

    def get_training_length(self) -> tuple[float, str]:
        return self.period, self.unit


class Limit(IntervalTrigger):
    """Fires from `period` onwards, so that a run that resumes beyond its end stops too."""

    def __call__(self, trainer: _Trainer) -> bool:
        return self.progress(trainer) >= self.period


def get_trigger(trigger: TriggerLike) -> Trigger:
    if trigger is None:
        return lambda _: False
    return chainer_adapter.adapt(trigger) if callable(trigger) else IntervalTrigger(*trigger)


def get_stop_trigger(trigger: TriggerLike) -> Trigger:
    trigger = get_trigger(trigger)
    return Limit(trigger.period, trigger.unit) if type(trigger) is IntervalTrigger else trigger


def state_of(part: object) -> Any:
    """Return the state of a trigger or extension, or None if it keeps none."""
    return part.state_dict() if hasattr(part, "state_dict") else None


def restore(part: object, state: Any) -> None:
    if state is not None and hasattr(part, "load_state_dict"):
        part.load_state_dict(state)


def unreported(key: str, known: Collection[str]) -> str:
    """Describe a key that is not among those in the log."""
    listed = first_few(sorted(known), 40)
    return f"this run does not report {key}, only {listed}{suggestion(key, known) or ''}"


class _ValueTrigger:
    """Tracks the mean of an observed value over each interval, and the best such mean.

    Attributes:
        required: it is an error if nothing reports the value.
    """

    required = True

    def __init__(self, key: str, trigger: TriggerLike, improves: Callable[[float, float], bool]):
        self.key = key
        self.best_value: float | None = None
        self._interval = get_trigger(trigger)
        self._improves = improves
        self._summary = Summary()
        self._setbacks = 0
        self._other_keys: set[str] = set()

    def _check_key(self, trainer: _Trainer) -> None:
        """Wait for an extension that runs more rarely than this trigger, and may report the key."""
        may_come = getattr(trainer, "awaits_values", False) or not distributed.is_main_process()
        if self.required and self.best_value is None and not (self._setbacks or may_come):
            raise InputError(f"{type(self).__name__}: {unreported(self.key, self._other_keys)}")

    def _check(self, trainer: _Trainer) -> bool | None:
        """Say whether the interval just ended is the best; None if none ended with a value."""
        observation = trainer.observation
        if self.key in observation:
            self._summary.add({self.key: observation[self.key]})
        elif self.best_value is None:
            self._other_keys.update(key for key in observation if is_scalar(observation[key]))
        if not self._interval(trainer):
            return None
        if (value := self._summary.pop_means().get(self.key)) is None:
            self._check_key(trainer)
            return None
        best = self.best_value
        if math.isnan(value) or not (best is None or self._improves(best, value)):
            self._setbacks += 1
            return False
        self.best_value, self._setbacks = value, 0
        return True

    def state_dict(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "best_value": self.best_value,
            "setbacks": self._setbacks,
            "summary": self._summary.state_dict(),
            "interval": state_of(self._interval),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        restore(self._interval, state["interval"])
        if state["key"] == self.key:  # a best value of another metric is not comparable
            self.best_value, self._setbacks = state["best_value"], state["setbacks"]
            self._summary.load_state_dict(state["summary"])


class MaxValueTrigger(_ValueTrigger):
    """Fires when the mean of `key` over an interval is the highest so far."""

    def __init__(self, key: str, trigger: TriggerLike = (1, "epoch")) -> None:
        super().__init__(key, trigger, operator.lt)

    def __call__(self, trainer: _Trainer) -> bool:
        return bool(self._check(trainer))


class MinValueTrigger(_ValueTrigger):
    """Fires when the mean of `key` over an interval is the lowest so far."""

    def __init__(self, key: str, trigger: TriggerLike = (1, "epoch")) -> None:
        super().__init__(key, trigger, operator.gt)

    def __call__(self, trainer: _Trainer) -> bool:
        return bool(self._check(trainer))


class CompareValueTrigger(_ValueTrigger):
    """Fires when `compare_fn(best, value)` has held for `patience` intervals in a row.

    A value for which it does not hold becomes the best.
    """

    def __init__(
        self,
        key: str,
        compare_fn: Callable[[float, float], bool],
        trigger: TriggerLike = (1, "epoch"),
        patience: int = 1,
    ) -> None:
        super().__init__(key, trigger, lambda best, value: not compare_fn(best, value))
        self._patience = patience

    def __call__(self, trainer: _Trainer) -> bool:
        return self._check(trainer) is False and self._setbacks % self._patience == 0


class EarlyStoppingTrigger(_ValueTrigger):
    """A stop trigger: fires after `patience` checks with no better `monitor`, or at `max_trigger`.

    `mode` is "max", "min", or "auto", which goes by the name, as `Metric.named` does.
    A patience of 0 never stops early.
    """

    def __init__(
        self,
        check_trigger: TriggerLike = (1, "epoch"),
        monitor: str = "main/loss",
        patience: int = 3,
        mode: str = "auto",
        max_trigger: tuple[float, str] = (100, "epoch"),
    ) -> None:
        if mode not in ("auto", "max", "min"):
            raise ValueError(f"mode must be 'auto', 'max' or 'min', not {mode!r}")
        mode = Metric.named(monitor.rpartition("/")[2]).direction if mode == "auto" else mode
        super().__init__(monitor, check_trigger, operator.lt if mode == "max" else operator.gt)
        self._patience, self.required = patience, patience > 0
        self._limit = Limit(*max_trigger)
        self._checked_iteration = 0

    def __call__(self, trainer: _Trainer) -> bool:
        # A resumed run may ask again about an iteration that has been counted.
        if trainer.updater.iteration > self._checked_iteration:
            self._checked_iteration = trainer.updater.iteration
            self._check(trainer)
        if self._limit(trainer):
            return True
        exhausted = 0 < self._patience <= self._setbacks
        if exhausted:
            logger.info("stopping early: no better %s in %d checks", self.key, self._setbacks)
        return exhausted

    def get_training_length(self) -> tuple[float, str]:
        return self._limit.get_training_length()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"checked_iteration": self._checked_iteration}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._checked_iteration = state["checked_iteration"]
