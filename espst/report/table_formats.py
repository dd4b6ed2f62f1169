"""A table of results, and its forms for a terminal, Markdown, a spreadsheet and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_LATEX = {mark: f"\\{mark}" for mark in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or a row's end would take it for its argument
    "*": "{*}",
}
_FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = re.compile(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?")


class Number(NamedTuple):
    """A figure, perhaps a mean with its standard deviation. None leaves the cell empty."""

    value: float | None
    digits: int = 1
    deviation: float | None = None
    is_best: bool = False

    def __str__(self) -> str:
        parts = (own for own in (self.value, self.deviation) if own is not None)
        return " \u00b1 ".join(f"{own:.{self.digits}f}" for own in parts)


Cell = str | Number


class Table(NamedTuple):
    """The first `labels` cells of a row are text, and the others are numbers."""

    headings: Sequence[str]
    labels: int
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str]


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _cells(table: Table, escape: Callable[[str], str], best: str) -> Iterator[list[str]]:
    """Yield the headings and the rows. `best` is a format for the best number."""
    for row in (table.headings, *table.rows):
        yield [
            escape(_one_line(cell))
            if isinstance(cell, str)
            else (best if cell.is_best else "{}").format(cell)
            for cell in row
        ]


def _padded(rows: Sequence[Sequence[str]], labels: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(str.ljust if i < labels else str.rjust)(cell, widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]


def text(table: Table) -> str:
    rows = _padded([*_cells(table, str, "* {}")], table.labels)
    return "\n".join([*("  ".join(row).rstrip() for row in rows), "", *table.notes, ""])


def markdown(table: Table) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell)

    headings, *rows = _padded([*_cells(table, escape, "**{}**")], table.labels)
    rule = ["-" * max(len(own) - 1, 2) + "-:"[i >= table.labels] for i, own in enumerate(headings)]
    lines = (f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    return "\n".join([*lines, "", *map(escape, table.notes), ""])


def latex(table: Table) -> str:
    """It needs the package booktabs. The notes are comments, for writing the caption from."""

    def escape(cell: str) -> str:
        return re.sub("-(?=-)", "-{}", cell.translate(str.maketrans(_LATEX)))

    rows = _padded([*_cells(table, escape, r"\textbf{{{}}}")], table.labels)
    heading, *lines = (" & ".join(row).replace("\u00b1", r"$\pm$") + r" \\" for row in rows)
    columns = "l" * table.labels + "r" * (len(table.headings) - table.labels)
    body = [r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"]
    notes = (f"% {_one_line(note)}" for note in table.notes)
    return "\n".join([*notes, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def spreadsheet(table: Table) -> str:
    """A deviation has a column of its own. An apostrophe keeps text from being run as a formula."""

    def inert(cell: str) -> str:
        return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

    columns: list[list[object]] = []
    for heading, *cells in zip(map(inert, table.headings), *table.rows, strict=True):
        numbers = [cell for cell in cells if isinstance(cell, Number)]
        values = (inert(own) if isinstance(own, str) else _rounded(own.value) for own in cells)
        columns.append([heading, *values])
        if any(own.deviation is not None for own in numbers):
            columns.append([f"{heading} deviation", *(_rounded(own.deviation) for own in numbers)])
        if any(own.is_best for own in numbers):
            columns.append(["best", *(str(own.is_best).lower() for own in numbers)])
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
    return file.getvalue()


def _rounded(value: float | None) -> object:
    return None if value is None else round(value, 4)


FORMATS = {"text": text, "markdown": markdown, "csv": spreadsheet, "latex": latex}
SUFFIXES = {".md": "markdown", ".csv": "csv", ".tex": "latex"}
