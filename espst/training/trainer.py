"""The Trainer: the loop that calls the updater and runs the extensions."""

import inspect
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from torch.optim.lr_scheduler import LRScheduler

from espst.training import chainer_adapter, distributed
from espst.training.randomness import random_state, set_random_state
from espst.training.reporter import Observation, Reporter, scalars
from espst.training.triggers import (
    Trigger,
    TriggerLike,
    get_stop_trigger,
    get_trigger,
    restore,
    state_of,
)
from espst.training.updater import Updater

logger = logging.getLogger(__name__)

# Within an iteration, higher priorities run first.
PRIORITY_WRITER = 300  # adds to the observation
PRIORITY_EDITOR = 200  # changes it
PRIORITY_READER = 100  # only reads it
PRIORITY_SNAPSHOT = -100  # last, so that a snapshot holds what all the others did


class ExtensionEntry(NamedTuple):
    name: str
    extension: Any
    trigger: Trigger
    priority: int
    call_before_training: bool


class Trainer:
    """Calls the updater until `stop_trigger` fires, and after each update the extensions due.

    Attributes:
        observation: the values reported during the current iteration.
        out: the folder that extensions write to.
        seconds: the time that each extension has taken in this run, by its name.
        stop_reason: what `stop` was given, if it has been called.
    """

    def __init__(
        self,
        updater: Updater,
        stop_trigger: TriggerLike = None,
        out: str | Path = "result",
        extensions: Iterable[Callable[["Trainer"], Any]] = (),
    ) -> None:
        self.updater = updater
        self.stop_trigger = get_stop_trigger(stop_trigger)
        self.out = Path(out)
        self.observation: Observation = {}
        self.reporter = Reporter()
        for name, model in updater.get_all_models().items():
            self.reporter.add_observer(name, model)
        self.seconds: dict[str, float] = defaultdict(float)
        self.stop_reason: str | None = None
        self._entries: dict[str, ExtensionEntry] = {}
        self._earlier_time = 0.0
        self._started_at: float | None = None
        for extension in extensions:
            self.extend(extension)

    @property
    def elapsed_time(self) -> float:
        """Seconds of training, those before a resume included."""
        running = 0.0 if self._started_at is None else time.monotonic() - self._started_at
        return self._earlier_time + running

    @property
    def is_before_training(self) -> bool:
        return self.updater.iteration == 0

    @property
    def awaits_values(self) -> bool:
        """Whether an extension that adds to the observation has yet to run."""
        writers = (own for own in self._entries.values() if own.priority > PRIORITY_READER)
        return any(own.name not in self.seconds for own in writers)

    def stop(self, reason: str = "stopped by an extension") -> None:
        """End training after this iteration, as if the stop trigger had fired."""
        logger.info("stopping: %s", reason)
        self.stop_reason = reason

    def is_finished(self) -> bool:
        return self.stop_reason is not None or self.stop_trigger(self)

    def extend(
        self,
        extension: Callable[["Trainer"], Any],
        name: str | None = None,
        trigger: TriggerLike = None,
        priority: int | None = None,
        *,
        call_before_training: bool = False,
    ) -> None:
        """Register an extension. What is not given comes from the extension's own attributes.

        Extensions of equal priority run in the order of registration. A name that is taken gets
        the suffix `_1`, `_2`, and so on.
        """
        if getattr(extension, "first_rank_only", False) and not distributed.is_main_process():
            return
        names = (getattr(extension, key, None) for key in ("name", "default_name", "__name__"))
        stem = name = name or next(filter(None, names), type(extension).__name__)
        suffix = 0
        while name in self._entries:
            suffix += 1
            name = f"{stem}_{suffix}"
        if trigger is None:
            trigger = getattr(extension, "trigger", (1, "iteration"))
        if priority is None:
            priority = getattr(extension, "priority", PRIORITY_READER)
        if hasattr(extension, "name"):
            extension.name = name
        self._entries[name] = ExtensionEntry(
            name,
            chainer_adapter.adapt(extension),
            get_trigger(trigger),
            priority,
            call_before_training,
        )

    def get_extension(self, name: str) -> Any:
        if name not in self._entries:
            raise ValueError(f"no extension is named {name!r}")
        return chainer_adapter.original(self._entries[name].extension)

    def get_all_extensions(self) -> list[Any]:
        return list(map(self.get_extension, self._entries))

    def run(self) -> None:
        if distributed.is_main_process():
            self.out.mkdir(parents=True, exist_ok=True)
        entries = sorted(self._entries.values(), key=lambda entry: -entry.priority)
        self._started_at = time.monotonic()
        with ExitStack() as cleanup:  # runs every finalizer, even if one of them fails
            cleanup.callback(self._stop_clock)
            cleanup.callback(self.updater.finalize)
            for finalize in reversed(_hooks(entries, "finalize")):
                cleanup.callback(finalize)
            try:
                self._train(entries)
            except Exception as error:
                for on_error in _hooks(entries, "on_error"):
                    on_error(self, error, error.__traceback__)
                raise

    def _train(self, entries: list[ExtensionEntry]) -> None:
        for initialize in _hooks(entries, "initialize"):
            initialize(self)
        for entry in filter(_forgets_a_scheduler, entries):
            logger.warning(
                "%s holds a scheduler but has no state_dict, so a resumed run would have the wrong "
                "learning rate; give the scheduler to extensions.LrScheduler instead",
                entry.name,
            )
        with self.reporter.scope(self.observation):
            for entry in entries:
                if entry.call_before_training and self.is_before_training:
                    entry.extension(self)
        self._loop(entries)
        for entry in entries:
            if finish := getattr(entry.extension, "finish", None):
                self._call(entry.name, finish)

    def _call(self, name: str, function: Callable[["Trainer"], Any]) -> None:
        started = time.monotonic()
        function(self)
        self.seconds[name] += time.monotonic() - started

    def _all_finished(self) -> bool:
        """An extension may call `stop` in one process only."""
        reasons = distributed.all_gather(self.stop_reason)
        self.stop_reason = next((own for own in reasons if own is not None), None)
        return self.is_finished()

    def _loop(self, entries: list[ExtensionEntry]) -> None:
        while not self._all_finished():
            self.observation = {}
            with self.reporter.scope(self.observation):
                self.updater.update()
                for entry in entries:
                    if entry.trigger(self):
                        self._call(entry.name, entry.extension)

    def _stop_clock(self) -> None:
        self._earlier_time, self._started_at = self.elapsed_time, None

    def state_dict(self) -> dict[str, Any]:
        entries = self._entries.items()
        return {
            "updater": self.updater.state_dict(),
            "extensions": {name: state_of(entry.extension) for name, entry in entries},
            "triggers": {name: state_of(entry.trigger) for name, entry in entries},
            "stop_trigger": state_of(self.stop_trigger),
            # The stop trigger has yet to see this iteration's values.
            "observation": scalars(self.observation),
            "elapsed_time": self.elapsed_time,
            "stop_reason": self.stop_reason,
            "random": random_state(self.updater.precision.device),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore a state. New extensions start afresh; unused state gives a warning."""
        if (unclaimed := self._unclaimed(state)) and distributed.is_main_process():
            logger.warning(
                "this run has no use for some of the snapshot's state, which is left out: %s",
                ", ".join(unclaimed),
            )
        self.updater.load_state_dict(state["updater"])
        for name, entry in self._entries.items():
            restore(entry.extension, state["extensions"].get(name))
            restore(entry.trigger, state["triggers"].get(name))
        restore(self.stop_trigger, state["stop_trigger"])
        self.observation = dict(state["observation"])
        self._earlier_time = state["elapsed_time"]
        self.stop_reason = state.get("stop_reason")
        set_random_state(state["random"], self.updater.precision.device)

    def _unclaimed(self, state: Mapping[str, Any]) -> list[str]:
        """List the parts whose state is in the snapshot, but which this run cannot load."""
        entries = self._entries.values()
        takers = {
            "extensions": {entry.name: entry.extension for entry in entries},
            "triggers": {entry.name: entry.trigger for entry in entries},
            "stop_trigger": {"state": self.stop_trigger},
            **self.updater.stateful_parts(),
        }
        stored = {**state, **state["updater"], "stop_trigger": {"state": state["stop_trigger"]}}
        return [
            f"{kind}/{name}"
            for kind, parts in takers.items()
            for name, held in stored[kind].items()
            if held is not None and not hasattr(parts.get(name), "load_state_dict")
        ]

    def serialize(self, serializer: Any) -> None:
        """Save or load the state for Chainer's `snapshot` extension and `load_npz`."""
        chainer_adapter.serialize(self, serializer)


def _hooks(entries: Iterable[ExtensionEntry], name: str) -> list[Callable[..., None]]:
    return [hook for entry in entries if (hook := getattr(entry.extension, name, None))]


def _forgets_a_scheduler(entry: ExtensionEntry) -> bool:
    """A function holds one in its closure, or names a global one."""
    extension = entry.extension
    held = list(getattr(extension, "__dict__", {}).values())
    if inspect.isfunction(extension):
        with suppress(ValueError):  # a variable that is not set yet
            names = inspect.getclosurevars(extension)
            held += [*names.nonlocals.values(), *names.globals.values()]
    return any(isinstance(own, LRScheduler) for own in held) and state_of(extension) is None
