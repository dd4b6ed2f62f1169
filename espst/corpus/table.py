"""A corpus as a table, with a row for each utterance."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from espst.base.errors import ErrorHandler, InputError, first_few
from espst.corpus.audio_cells import AudioFinder
from espst.corpus.entries import SPLITS, TRAIN, Entry, audio_source, split_named
from espst.corpus.headings import TIMES, Column, plain
from espst.corpus.options import ReadingOptions
from espst.corpus.spreadsheet import Sheet, read_sheets

logger = logging.getLogger(__name__)

_CLOCK = r"(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]?\d(?!\d))"
_NUMBER = r"(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?"
_TIME = re.compile(rf"(?:{_CLOCK})?({_NUMBER}) ?(m?s)?")
_OF_TIME = re.compile(r"time|start|begin|end|onset|offset|from|\bto\b|dur|\b(m?s|m?sec)\b")

Finder = Callable[[str], Path | None]  # None makes a row one of text alone


def read_entries(path: Path, options: ReadingOptions, report: ErrorHandler) -> list[Entry]:
    texts = ("translation",) * options.translates + ("transcript",) * options.transcribes
    sheets = [*map(_with_split_column, read_sheets(path, options, [("audio",), texts], report))]
    for sheet in sheets:
        _check_unused_columns(sheet, may_lack_translations=not options.tasks)
    finder = AudioFinder(path.parent)

    def find(name: str) -> Path | None:
        return finder.find(name) if name else None

    entries = [e for own in sheets for e in entries_of(own, find, report, bool(sheets[1:]))]
    for remark in finder.remarks():
        logger.info("%s: %s", path, remark)
    return entries


def entries_of(
    sheet: Sheet, find: Finder, report: ErrorHandler, is_one_of_several: bool = False
) -> Iterator[Entry]:
    """Of several sheets, one with a name such as `test` holds that split."""
    columns, above, repeats = {column.name: column for column in sheet.columns}, "", 0
    for number, cells in sheet.rows:
        row = {column.name: cell for column, cell in zip(sheet.columns, cells, strict=True)}
        if not row.setdefault("audio", "") and above and row.get("end"):  # as in merged cells
            row["audio"], repeats = above, repeats + 1
        above = row["audio"]
        row["split"] = row.get("split") or split_named(sheet.name) * is_one_of_several
        try:
            yield _entry(row, columns, find, f"{sheet.where}:{number}")
        except ValueError as error:
            report(f"{sheet.where}:{number}: {error}")
    if repeats:
        logger.info(
            "%s: %d rows name no recording, and take that of the row above", sheet.where, repeats
        )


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


def _check_unused_columns(sheet: Sheet, may_lack_translations: bool) -> None:
    """Refuse to go without times or translations where the table seems to have them."""
    path, names = sheet.where, [column.name for column in sheet.columns]
    unused = {i: column.heading for i, column in enumerate(sheet.columns) if not column.name}
    recordings = _filled(sheet, names.index("audio"))
    timed = [own for i, own in unused.items() if _looks_like_times(own, _filled(sheet, i))]
    if timed and "start" not in names and len(set(recordings)) < len(recordings):
        raise InputError(
            f"{path}: some rows share a recording but have no start and end, while "
            f"{first_few(timed)} may be times; say which by --columns start=HEADING,end=HEADING, "
            "or remove the column"
        )
    worded = [own for i, own in unused.items() if _looks_like_sentences(sheet, i)]
    if worded and may_lack_translations and "translation" not in names:
        raise InputError(
            f"{path}: has no column translation, while {first_few(worded)} may be one; say which "
            "by --columns translation=HEADING, or give --tasks asr to learn transcription alone"
        )
    if ignored := list(filter(None, unused.values())):
        logger.info("%s: of its columns, espst ignores %s", path, first_few(ignored, 12))


def _looks_like_sentences(sheet: Sheet, index: int) -> bool:
    """Notes are few or repeat themselves, and ids and times have digits."""
    texts = {cell for cell in _filled(sheet, index) if not re.search(r"\d", cell)}
    return 2 * len(texts) > len(sheet.rows)


def _looks_like_times(heading: str, cells: Sequence[str]) -> bool:
    """Whole numbers may as well count the rows."""
    are_numbers = bool(cells) and all(map(_TIME.fullmatch, cells))
    return are_numbers and bool(_OF_TIME.search(plain(heading)) or not "".join(cells).isdecimal())


def _entry(
    row: Mapping[str, str], columns: Mapping[str, Column], find: Finder, where: str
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
    recording = find(row["audio"])
    if not recording and (end or split_named(split) not in ("", TRAIN)):
        raise ValueError(
            "its audio cell is empty; name the recording, or remove its times and split"
        )
    return Entry(
        where=where,
        audio=audio_source(recording) if recording else "",
        translation=row.get("translation", ""),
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
