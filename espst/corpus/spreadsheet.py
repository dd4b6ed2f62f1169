"""The rows of a workbook, or of a CSV or TSV file as spreadsheets save them."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.errors import ErrorHandler, InputError, first_few, suggestion
from espst.base.reading import NotUnicodeError, read_text
from espst.corpus.headings import COLUMNS, TIMES, Column, Headings, chosen_columns, column_of, plain
from espst.corpus.options import TableOptions
from espst.corpus.workbooks import WORKBOOKS, read_workbook

logger = logging.getLogger(__name__)

_DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
_HEADER_WITHIN = 50  # lines
_NO_TABLES = {
    (".xls", ".numbers"): "a workbook that espst cannot read; save it as .xlsx",
    (".srt", ".vtt", *MEDIA_SUFFIXES): "not a table; for recordings with texts, name their folder",
}
# What makes a spreadsheet put a cell of a TSV in quotes.
_NEEDS_QUOTES = re.compile(r'[",;\t\n]')

Record = tuple[int, list[str]]


Required = Sequence[tuple[str, ...]]  # a table needs one column of each of these


class Sheet(NamedTuple):
    """`rows` has each that is not empty: its first line's number, and a cell for each column.

    Attributes:
        where: the file, and the sheet if it has several.
    """

    where: str
    columns: list[Column]
    rows: list[Record]
    name: str = ""


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[Column]

    @property
    def names(self) -> set[str]:
        return {column.name for column in self.columns if column.name}


class NoHeaderError(InputError):
    """A table, or one sheet of a workbook, lacks a column that it needs."""


def read_sheets(
    path: Path,
    options: TableOptions,
    required: Required,
    report: ErrorHandler,
    synonyms: Mapping[str, str] = {},
) -> list[Sheet]:
    """Return a text file's table, or those sheets of a workbook that have a header.

    Args:
        synonyms: further headings with their names, which count where the usual ones are lacking.
    """
    for suffixes, what in _NO_TABLES.items():
        if path.suffix.lower() in suffixes:
            raise InputError(f"{path}: is {what}, and give that")
    chosen = Headings(chosen_columns(options.columns), synonyms)
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_sheets(path, chosen, required)
    text = decoded_text(path, options.encoding).replace("\r\r\n", "\n")
    lines = list(io.StringIO(text, newline=None))
    firsts = enumerate(islice(lines, _HEADER_WITHIN), 1)
    candidates = ((n, mark, _cells(line, mark)) for n, line in firsts for mark in _DELIMITERS)
    header = _find_header(str(path), candidates, chosen, required)
    records = (_tab_records if header.delimiter == "\t" else _records)(path, lines, header)
    return [_sheet(str(path), header, _not_too_wide(path, header, records, report))]


def _workbook_sheets(path: Path, chosen: Headings, required: Required) -> list[Sheet]:
    found, sheets, faults = [own for own in read_workbook(path) if own[1]], [], {}
    for name, rows in found or [("", [])]:
        where, records = f"{path} [{name}]" if found[1:] else str(path), list(enumerate(rows, 1))
        candidates = ((number, "", cells) for number, cells in records[:_HEADER_WITHIN])
        try:
            header = _find_header(where, candidates, chosen, required)
            sheets.append(_sheet(where, header, records[header.line :])._replace(name=name))
        except NoHeaderError as error:
            faults[name] = error
    if not sheets:
        raise next(iter(faults.values()))
    if faults:
        logger.info("%s: of its sheets, espst ignores %s", path, first_few(faults))
    return sheets


def _not_too_wide(
    path: Path, header: _Header, records: Sequence[Record], report: ErrorHandler
) -> Iterator[Record]:
    widths, count = Counter(len(cells) for _, cells in records if any(cells)), len(header.columns)
    usual = max([count, *(width for width, _ in widths.most_common(1))])
    for number, cells in records:
        cells = list(map(_stripped, cells))
        if any(cells[count:]) or (any(cells) and len(cells) > usual):
            report(
                f"{path}:{number}: has {len(cells)} cells, but the header {count}; put "
                f"quotes around any text with a {_DELIMITERS[header.delimiter]}"
            )
        else:
            yield number, cells


def _stripped(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b\u2060")


def _sheet(where: str, header: _Header, records: Iterable[Record]) -> Sheet:
    headings, count = [plain(column.heading) for column in header.columns], len(header.columns)
    rows = [
        (number, [*map(_stripped, cells), *[""] * count][:count])
        for number, cells in records
        if any(map(_stripped, cells)) and list(map(plain, cells)) != headings
    ]
    return Sheet(where, _one_for_each_name(where, header), rows)


def decoded_text(path: Path, encoding: str | None) -> str:
    try:
        return path.read_bytes().decode(encoding) if encoding else read_text(path)
    except NotUnicodeError as error:
        raise InputError(f"{error}, or give its code page, as in --encoding cp1252") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path}: cannot be read as {encoding} ({error}); correct --encoding"
        ) from None


def _find_header(
    path: str,
    candidates: Iterable[tuple[int, str, list[str]]],
    chosen: Headings,
    required: Required,
) -> _Header:
    """Only the right delimiter shows the required headings, and no title above them does."""
    headers = [
        _Header(number, mark, [column_of(cell.strip(), *chosen) for cell in cells])
        for number, mark, cells in candidates
    ]
    best = max(
        headers,
        key=lambda h: (
            sum(bool(h.names & {*own}) for own in required),
            len(h.names),
            len(h.columns),
        ),
        default=None,
    )
    found = first_few([c.heading[:40] for c in best.columns if c.heading], 12) if best else ""
    if unknown := chosen.given.keys() - {plain(c.heading) for c in best.columns} if best else ():
        raise NoHeaderError(f"--columns: {path} has no heading {first_few(unknown)}, only {found}")
    lacking = [own for own in required if not (best and best.names & {*own})]
    if best and not lacking:
        return best
    mapping = f"--columns {','.join(f'{own[0]}=HEADING' for own in lacking)}"
    names = " and ".join(map(" or ".join, lacking))
    if not best or not best.names:
        raise NoHeaderError(
            f"{path}: has no header that espst knows, only {found or 'empty lines'}; start it with "
            f"a row that names the columns {names}, or give {mapping}"
        )
    raise NoHeaderError(
        f"{path}:{best.line}: has no column {names}, only {found}; "
        f"rename the one that is meant, or give {mapping}"
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(
        csv.reader(
            [line[: csv.field_size_limit()]],
            delimiter=delimiter,
            skipinitialspace=delimiter != "\t",
        ),
        [],
    )


def _one_for_each_name(path: str, header: _Header) -> list[Column]:
    """ELAN gives a time in several units, of which any will do."""
    columns, where = (
        [column._replace(name="") for column in header.columns],
        f"{path}:{header.line}",
    )
    for name in sorted(header.names, key=COLUMNS.index):
        rivals = [(c.unit > 0, c.rank, -i) for i, c in enumerate(header.columns) if c.name == name]
        *best, index = max(rivals)
        columns[-index] = column = header.columns[-index]
        equals = [header.columns[-i].heading for *own, i in rivals if own == best]
        if equals[1:] and (name not in TIMES or len({*map(plain, equals)}) < len(equals)):
            raise InputError(
                f"{where}: two columns are named {name} ({first_few(equals)}); rename one, "
                f"or choose by --columns {name}=HEADING"
            )
        if not column.unit:
            raise InputError(f"{where}: the unit of {column.heading} is unknown; write s or ms")
    if len(lacking := {*TIMES} - header.names) == 1:
        raise InputError(
            f"{where}: has no column {lacking.pop()}; give both start and end, or neither"
        )
    for column in (column for column in columns if column.heading and not column.name):
        if hint := suggestion(plain(column.heading).partition(" ")[0], {*COLUMNS} - header.names):
            logger.warning("%s: the column %s is not used%s", where, column.heading, hint)
    return columns


def _records(path: Path, lines: Sequence[str], header: _Header) -> list[Record]:
    records, number = [], header.line + 1
    reader = csv.reader(
        lines[header.line :], delimiter=header.delimiter, strict=True, skipinitialspace=True
    )
    try:
        for cells in reader:
            records.append((number, cells))
            number = header.line + 1 + reader.line_num
    except csv.Error:
        _check_length(path, number, lines[number - 1])
        raise InputError(
            f"{path}:{number}: a quotation mark is not closed, or text follows it; put the "
            "whole cell in quotes, and double those within it"
        ) from None
    return records


def _check_length(path: Path, number: int, line: str) -> None:
    if len(line) > (most := csv.field_size_limit()):
        raise InputError(f"{path}:{number}: has over {most:,} characters; give a sentence a row")


def _tab_records(path: Path, lines: Sequence[str], header: _Header) -> list[Record]:
    """Spreadsheets quote a TSV's cells as in CSV, but people and scripts leave the marks as text.

    In a file with both kinds of row, the quoted cells that needed no quotes are text as well.
    """
    read = list(_each_by_itself(path, lines, header.line))
    raw = {number: lines[number - 1].split("\t") for number, _ in read}
    typed = sum(cells is None for _, cells in read)
    quoted = {n for n, cells in read if cells and _was_quoted(cells, raw[n], needlessly=not typed)}
    if typed > len(quoted):
        return [
            (n, line.split("\t")) for n, line in enumerate(lines[header.line :], header.line + 1)
        ]
    is_all_quoted = lines[header.line - 1].startswith('"')
    return [(n, cells if cells and (n in quoted or is_all_quoted) else raw[n]) for n, cells in read]


def _was_quoted(cells: Sequence[str], raw: Sequence[str], needlessly: bool) -> bool:
    changed = [cell for cell, own in zip(cells, raw, strict=False) if cell != own.rstrip("\n")]
    return any(needlessly or _NEEDS_QUOTES.search(cell) for cell in changed)


def _each_by_itself(
    path: Path, lines: Sequence[str], start: int
) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record's line number and its cells, or None if its quotes are not CSV's."""
    while start < len(lines):
        _check_length(path, start + 1, lines[start])
        rest = (lines[index] for index in range(start, len(lines)))
        reader, cells = csv.reader(rest, delimiter="\t", strict=True), None
        with suppress(csv.Error):
            cells = next(reader)
        if cells and any("\t" in cell and "\n" in cell for cell in cells):
            cells = None  # one stray mark has swallowed rows, up to the next
        yield start + 1, cells
        start += 1 if cells is None else reader.line_num
