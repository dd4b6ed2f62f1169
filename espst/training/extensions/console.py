"""What training shows in the terminal: the log as a table, and a progress bar."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

from tqdm import tqdm

from espst.training.extension import Extension
from espst.training.extensions.log_report import log_of
from espst.training.trainer import Trainer
from espst.training.triggers import Limit

_LEAST_WIDTH = 9

_LAYOUT = "{percentage:3.0f}%|{bar}| {unit} {n:.2f}/{total:g} [{elapsed}, ETA {remaining}]"
_SECONDS_BETWEEN_LINES = 30


class PrintReport(Extension):
    """Prints the columns `entries` of each new record of the LogReport.

    Args:
        also: says whether any other key gets a column, once it appears in the log.
    """

    first_rank_only = True

    def __init__(
        self,
        entries: Sequence[str],
        out: TextIO | None = None,
        also: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._entries, self._also = list(entries), also
        self._out = out
        self._printed = 0
        self._needs_header = True

    def initialize(self, trainer: Trainer) -> None:
        self._printed = len(log_of(trainer))

    def __call__(self, trainer: Trainer) -> None:
        for record in log_of(trainer)[self._printed :]:
            new = [key for key in record if key not in self._entries and self._also(key)]
            self._entries += new
            if self._needs_header or new:
                self._print_row(self._entries)
                self._needs_header = False
            self._print_row(_cell(record.get(key)) for key in self._entries)
            self._printed += 1

    def _print_row(self, cells: Iterable[str]) -> None:
        widths = (max(len(entry), _LEAST_WIDTH) for entry in self._entries)
        row = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        out = self._out or sys.stdout
        tqdm.write(row.rstrip(), out)  # above the progress bar, if there is one
        out.flush()


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


class ProgressBar(Extension):
    """Shows a progress bar on a terminal, and otherwise prints a line at intervals.

    Args:
        training_length: such as `(20, "epoch")`; by default, the stop trigger's.
    """

    first_rank_only = True

    def __init__(
        self, training_length: tuple[float, str] | None = None, out: TextIO | None = None
    ) -> None:
        self._length = training_length
        self._out = out or sys.stderr
        self._bar: tqdm[Any] | None = None

    def initialize(self, trainer: Trainer) -> None:
        stop: Any = trainer.stop_trigger
        self._limit = Limit(*(self._length or stop.get_training_length()))
        self._style: dict[str, Any] = {
            "total": self._limit.period,
            "unit": self._limit.unit,
            "initial": self._progress(trainer),
            "bar_format": _LAYOUT,
        }
        self._started = self._printed = time.monotonic()
        self._first_epoch = trainer.updater.epoch
        if self._out.isatty():
            self._bar = tqdm(file=self._out, smoothing=0, miniters=0, **self._style)

    def __call__(self, trainer: Trainer) -> None:
        progress, now = self._progress(trainer), time.monotonic()
        updater = trainer.updater
        # One whole epoch, with its validation, gives the first estimate worth printing.
        first_estimate = updater.is_new_epoch and updater.epoch == self._first_epoch + 1
        if self._bar is not None:
            self._bar.update(progress - self._bar.n)
        elif first_estimate or now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            line = tqdm.format_meter(progress, elapsed=now - self._started, ncols=80, **self._style)
            print(line, file=self._out, flush=True)

    def _progress(self, trainer: Trainer) -> float:
        return min(self._limit.progress(trainer), self._limit.period)

    def finalize(self) -> None:
        if self._bar is not None:
            self._bar.close()
