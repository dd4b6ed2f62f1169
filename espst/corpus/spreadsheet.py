"""The rows of a CSV or TSV file, as spreadsheets save them."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import ErrorHandler, InputError, first_few, suggestion
from espst.base.reading import read_text
from espst.text.normalise import normalise

logger = logging.getLogger(__name__)

_DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
_HEADER_WITHIN = 50  # lines
_UNIT = re.compile(r"\s*([(\[](?!ms|milli).*[)\]]|- ss\.msec)$")  # as in "Start (s)", or ELAN's
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


class Columns(NamedTuple):
    """`aliases` maps other headings to these, and the two `together` need each other."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, str]
    together: Sequence[str]

    def name(self, heading: str) -> str:
        name = normalise(heading).casefold()
        bare = _UNIT.sub("", name)
        return self.aliases.get(bare, bare)


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_rows(
    path: Path, columns: Columns, report: ErrorHandler
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row that is not empty, by its columns' names, with its first line's number."""
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path}: is a workbook; save it as CSV in UTF-8, and give that")
    lines = list(io.StringIO(read_text(path).replace("\r\r\n", "\n"), newline=None))
    header = _find_header(path, lines, columns)
    _check_names(path, header, columns)
    records = _records(path, lines, header)
    widths = Counter(len(cells) for _, cells in records if any(cells))
    usual = max([len(header.names), *(width for width, _ in widths.most_common(1))])
    for number, cells in records:
        cells = [cell.strip().strip("\ufeff\u200b") for cell in cells]
        if not any(cells) or list(map(columns.name, cells)) == header.names:
            continue
        if any(cells[len(header.names) :]) or len(cells) > usual:
            report(
                f"{path}:{number}: has {len(cells)} cells, but the header {len(header.names)}; put "
                f"quotes around any text with a {_DELIMITERS[header.delimiter]}"
            )
        else:
            yield number, dict(zip(header.names, cells, strict=False))


def _find_header(path: Path, lines: Sequence[str], columns: Columns) -> _Header:
    """Only the right delimiter shows the required headings, and no title above them does."""
    headers = [
        _Header(
            number, delimiter, [columns.name(c.strip().strip('"')) for c in line.split(delimiter)]
        )
        for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1)
        for delimiter in _DELIMITERS
    ]
    wanted = set(columns.required)
    best = max(headers, key=lambda h: (len(wanted & {*h.names}), len(h.names)), default=None)
    if best and wanted <= {*best.names}:
        line = lines[best.line - 1]
        cells = next(csv.reader([line], delimiter=best.delimiter, skipinitialspace=True))
        return best._replace(names=list(map(columns.name, cells)))
    if not best or not wanted & {*best.names}:
        raise InputError(
            f"{path}: has no header; start it with a row that names the columns "
            f"{' and '.join(columns.required)}"
        )
    raise InputError(
        f"{path}:{best.line}: has no column {first_few(wanted - {*best.names})}, only "
        f"{first_few(list(filter(None, best.names)), 12)}; rename the one that is meant"
    )


def _check_names(path: Path, header: _Header, columns: Columns) -> None:
    known = [*columns.required, *columns.optional]
    for name in known:
        if header.names.count(name) > 1:
            raise InputError(f"{path}:{header.line}: two columns are named {name}; rename one")
    absent = [name for name in known if name not in header.names]
    unused = [name for name in header.names if name and name not in known]
    for name in unused:
        if hint := suggestion(name.partition(" ")[0], absent):
            logger.warning("%s:%d: the column %s is not used%s", path, header.line, name, hint)
    if unused:
        logger.info("%s: of its columns, espst ignores %s", path, first_few(unused, 12))
    if len(lacking := set(columns.together) & set(absent)) == 1:
        raise InputError(
            f"{path}:{header.line}: has no column {lacking.pop()}; "
            f"give both {' and '.join(columns.together)}, or neither"
        )


def _records(path: Path, lines: Sequence[str], header: _Header) -> list[tuple[int, list[str]]]:
    """Spreadsheets quote a TSV's cells as in CSV, but scripts leave quotation marks as text."""
    body, records = lines[header.line :], []
    spaced = header.delimiter != "\t"
    reader = csv.reader(body, delimiter=header.delimiter, strict=True, skipinitialspace=spaced)
    number = first = header.line + 1
    try:
        for cells in reader:
            if any(header.delimiter in cell and "\n" in cell for cell in cells) and not spaced:
                raise csv.Error  # one stray mark has swallowed rows, up to the next
            records.append((number, cells))
            number = first + reader.line_num
    except csv.Error:
        if spaced:
            raise InputError(
                f"{path}:{number}: a quotation mark is not closed, or text follows it; put the "
                "whole cell in quotes, and double those within it"
            ) from None
        return [(number, line.split("\t")) for number, line in enumerate(body, first)]
    return records
