"""A corpus as a table, with a row for each utterance."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from espst.base.errors import ErrorHandler, InputError, first_few
from espst.corpus.audio_cells import AudioFinder
from espst.corpus.entries import SPLITS, Entry, audio_source, split_named
from espst.corpus.headings import TIMES, Column, plain
from espst.corpus.spreadsheet import Sheet, TableOptions, read_sheet

logger = logging.getLogger(__name__)

_CLOCK = r"(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]?\d(?!\d))"
_NUMBER = r"(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?"
_TIME = re.compile(rf"(?:{_CLOCK})?({_NUMBER}) ?(m?s)?")
_OF_TIME = re.compile(r"time|start|begin|end|onset|offset|from|\bto\b|dur|\b(m?s|m?sec)\b")


def read_entries(path: Path, options: TableOptions, report: ErrorHandler) -> list[Entry]:
    sheet = _with_split_column(read_sheet(path, options, report))
    _check_unused_columns(path, sheet)
    columns = {column.name: column for column in sheet.columns}
    entries, finder, above = [], AudioFinder(path.parent), ""
    for number, cells in sheet.rows:
        row = {column.name: cell for column, cell in zip(sheet.columns, cells, strict=True)}
        if not row["audio"] and above and row.get("end"):  # as when the cells are merged
            row["audio"] = finder.repeated(above)
        above = row["audio"]
        try:
            entries.append(_entry(row, columns, finder, f"{path}:{number}"))
        except ValueError as error:
            report(f"{path}:{number}: {error}")
    for remark in finder.remarks():
        logger.info("%s: %s", path, remark)
    return entries


def _filled(sheet: Sheet, index: int) -> list[str]:
    return [cells[index] for _, cells in sheet.rows if cells[index]]


def _with_split_column(sheet: Sheet) -> Sheet:
    """A column that holds only words such as train and test gives the splits, whatever its name."""
    if any(column.name == "split" for column in sheet.columns):
        return sheet
    columns = list(sheet.columns)
    for index, column in enumerate(columns):
        cells = _filled(sheet, index)
        if not column.name and cells and 2 * sum(map(bool, map(split_named, cells))) > len(cells):
            columns[index] = column._replace(name="split")
            break
    return sheet._replace(columns=columns)


def _check_unused_columns(path: Path, sheet: Sheet) -> None:
    """Refuse to give each row a whole recording where the table seems to say otherwise."""
    names = [column.name for column in sheet.columns]
    unused = {i: column.heading for i, column in enumerate(sheet.columns) if not column.name}
    recordings = [cells[names.index("audio")] for _, cells in sheet.rows]
    timed = [own for i, own in unused.items() if _looks_like_times(own, _filled(sheet, i))]
    if timed and "start" not in names and len(set(recordings)) < len(recordings):
        raise InputError(
            f"{path}: some rows share a recording but have no start and end, while "
            f"{first_few(timed)} may be times; say which by --columns start=HEADING,end=HEADING, "
            "or remove the column"
        )
    if ignored := list(filter(None, unused.values())):
        logger.info("%s: of its columns, espst ignores %s", path, first_few(ignored, 12))


def _looks_like_times(heading: str, cells: Sequence[str]) -> bool:
    """Whole numbers may as well count the rows."""
    are_numbers = bool(cells) and all(map(_TIME.fullmatch, cells))
    return are_numbers and bool(_OF_TIME.search(plain(heading)) or not "".join(cells).isdecimal())


def _entry(
    row: Mapping[str, str], columns: Mapping[str, Column], finder: AudioFinder, where: str
) -> Entry:
    suffix = Path(row["audio"]).suffix
    if any(suffix in cell.partition("\n")[2] for cell in row.values() if suffix):
        raise ValueError("a quotation mark opens here, and closes in a later row; double both")
    start, end = (_seconds(columns[name], row[name]) if row.get(name) else None for name in TIMES)
    if end is not None and end <= (start or 0):
        raise ValueError(f"it ends at {end:g} s, and starts at {start or 0:g}; correct the times")
    split = row.get("split", "")
    if split and not split_named(split):
        raise ValueError(f"{split!r} is no split; write {', '.join(SPLITS)}, or nothing")
    return Entry(
        where=where,
        audio=audio_source(finder.find(row["audio"])),
        translation=row["translation"],
        transcript=row.get("transcript", ""),
        speaker=row.get("speaker", ""),
        start=start or 0.0,
        end=end,
        split=split_named(split),
    )


def _seconds(column: Column, text: str) -> float:
    """A cell's own unit, or a colon, counts before its heading's."""
    if not (match := _TIME.fullmatch(text)):
        raise ValueError(f"the {column.name} {text!r} is no time; write seconds, mm:ss or hh:mm:ss")
    hours, minutes, count = (float(part.replace(",", ".")) for part in match.groups("0")[:3])
    unit = {"s": 1, "ms": 0.001}.get(match[4], 1 if match[2] else column.unit)
    return round(3600 * hours + 60 * minutes + unit * count, 6)
