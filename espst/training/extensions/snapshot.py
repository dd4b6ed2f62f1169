"""Snapshots: on a trigger, at the end of training, and when the process is told to stop."""

import logging
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.base.background import wait_for_writes
from espst.base.signals import STOPS
from espst.training import distributed
from espst.training.extension import Extension
from espst.training.snapshots import write_snapshot
from espst.training.trainer import PRIORITY_SNAPSHOT, Trainer

logger = logging.getLogger(__name__)

# A repeat within this time is ignored: a launcher may forward a signal that the whole group got.
_DUPLICATE_SIGNAL_SECONDS = 2


class Snapshot(Extension):
    """Saves the trainer, every epoch by default, and at the end if that falls between two saves.

    The file is `snapshot.ep.N` if `by_epoch` and an epoch has just ended, else `snapshot.iter.N`.

    Args:
        metadata: plain data to store beside the state.
    """

    trigger = (1, "epoch")
    priority = PRIORITY_SNAPSHOT

    def __init__(self, *, by_epoch: bool = True, metadata: Mapping[str, Any] | None = None) -> None:
        self._by_epoch = by_epoch
        self._metadata = metadata or {}
        self._saved_iteration = 0
        self._saved_name = ""

    def __call__(self, trainer: Trainer) -> Path:
        updater = trainer.updater
        if updater.iteration != self._saved_iteration or not self._saved_name:
            at_epoch = self._by_epoch and updater.is_new_epoch
            place = f"ep.{updater.epoch}" if at_epoch else f"iter.{updater.iteration}"
            self._saved_iteration, self._saved_name = updater.iteration, f"snapshot.{place}"
            if distributed.is_main_process():
                write_snapshot(trainer.out / self._saved_name, trainer, self._metadata)
        return trainer.out / self._saved_name

    def finish(self, trainer: Trainer) -> None:
        self(trainer)


class SnapshotOnSignal(Extension):
    """On SIGTERM or Ctrl-C, ends the iteration, saves by `snapshot`, and raises SystemExit.

    A second signal stops the process at once.

    Args:
        advice: a line on how to resume, in which `{}` stands for the snapshot's path.
    """

    priority = PRIORITY_SNAPSHOT - 1

    def __init__(self, snapshot: Snapshot, advice: str = "the state is in {}") -> None:
        self._snapshot = snapshot
        self._advice = advice
        self._received: tuple[int, float] | None = None
        self._handlers: dict[int, Any] = {}

    def initialize(self, trainer: Trainer) -> None:
        self._handlers = {s: signal.signal(s, self._note) for s in STOPS}

    def _note(self, number: int, _frame: object) -> None:
        if self._received is None:
            self._received = (number, time.monotonic())
        elif time.monotonic() - self._received[1] > _DUPLICATE_SIGNAL_SECONDS:
            raise SystemExit(128 + number)

    def __call__(self, trainer: Trainer) -> None:
        # The processes of a job may receive the signal in different iterations.
        if number := max(distributed.all_gather(self._received[0] if self._received else 0)):
            advice = self._advice.format(self._snapshot(trainer))
            wait_for_writes()
            if distributed.is_main_process():
                logger.warning("stopped by %s; %s", signal.Signals(number).name, advice)
            distributed.all_gather(None)  # a launcher kills the other processes once one exits
            raise SystemExit(128 + number)

    def finalize(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
