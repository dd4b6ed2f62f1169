"""The log as a table."""

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from tqdm import tqdm

from espst.training.extension import Extension
from espst.training.extensions.log_report import log_of
from espst.training.trainer import Trainer

_LEAST_WIDTH = 9


class PrintReport(Extension):
    """Prints the columns `entries` of each new record of the LogReport."""

    first_rank_only = True

    def __init__(self, entries: Sequence[str], out: TextIO | None = None) -> None:
        self._entries = entries
        self._out = out
        self._printed = 0
        self._needs_header = True

    def initialize(self, trainer: Trainer) -> None:
        self._printed = len(log_of(trainer))

    def __call__(self, trainer: Trainer) -> None:
        for record in log_of(trainer)[self._printed :]:
            if self._needs_header:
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
