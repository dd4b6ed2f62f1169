"""The cells of an Excel or OpenDocument workbook, as the texts that a CSV file would have."""

import datetime
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, NoReturn
from xml.parsers import expat

from espst.base.errors import InputError

logger = logging.getLogger(__name__)

WORKBOOKS = ".xlsx", ".xlsm", ".ods"

MOST_UNPACKED = MOST_CHARACTERS = 100_000_000
MOST_CELLS = 10_000_000  # in the rectangle from A1 to the last cell with a value

_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,9})")
_DAY_ZERO = datetime.datetime(1899, 12, 31)


def read_workbook(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the name and the rows of each sheet that is not hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for own in book.sheets_metadata:
                if own.visible == SheetVisibleEnum.Visible:
                    rows = book.get_sheet_by_name(own.name).to_python(skip_empty_area=False)
                    yield own.name, _as_texts([list(map(_duration, row)) for row in rows], path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, ValueError, EOFError):
        raise InputError(
            f"{path}: is damaged, has a password, or is no workbook; save it again as .xlsx"
        ) from None


def _duration(value: object) -> object:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_DAY_ZERO, value)
    is_time = isinstance(value, datetime.datetime) and value.date() == _DAY_ZERO.date()
    return value - _DAY_ZERO if is_time and isinstance(value, datetime.datetime) else value


def _as_texts(rows: list[list[object]], path: Path) -> list[list[str]]:
    """A spreadsheet takes a typed 1:23 for hours and minutes, but no sentence lasts minutes."""
    times = (own for row in rows for own in row if isinstance(own, datetime.timedelta))
    seconds = [round(own.total_seconds(), 3) for own in times]
    unit = 60 if any(seconds) and not any(own % 60 for own in seconds) else 1
    if unit > 1:
        logger.info("%s: its times, such as 1:23, are taken as minutes and seconds", path)

    def text(value: object) -> str:
        if isinstance(value, datetime.timedelta):
            return f"{value.total_seconds() / unit:.3f} s"
        return f"{value:.15g}" if isinstance(value, float) else str(value)

    return [list(map(text, row)) for row in rows]


def _check_size(path: Path) -> None:
    """A small file can stand for billions of cells, all of which calamine would hold."""
    with zipfile.ZipFile(path) as archive:
        names = [
            own for own in archive.infolist() if not re.search("media/|Pictures/", own.filename)
        ]
        if sum(own.file_size for own in names) > MOST_UNPACKED:
            _refuse(path, f"unpacks to over {MOST_UNPACKED:,} bytes")
        counter = _CellCounter(path)
        for own in sorted(names, key=lambda own: "sharedstrings" not in own.filename.lower()):
            if own.filename.lower().endswith(".xml") and own.file_size:
                with archive.open(own) as member:
                    counter.count(member)


def _refuse(path: Path, cause: str) -> NoReturn:
    raise InputError(f"{path}: {cause}; copy the table into a new workbook, or save it as CSV")


class _CellCounter:
    """Follows the rows and cells of either format. OpenDocument gives repeats a count."""

    def __init__(self, path: Path) -> None:
        self._path, self._shared = path, list[int]()
        self._cells = self._characters = 0  # those of the sheets so far
        self._row = self._column = self._height = self._width = 0
        self._rows = self._columns = 1
        self._length, self._text, self._is_shared, self._has_value = 0, "", False, False

    def count(self, member: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._data
        parser.ParseFile(member)

    def _doctype(self, *declaration: object) -> None:
        if declaration[-1]:  # it has an internal subset
            _refuse(self._path, "defines XML entities")

    def _data(self, text: str) -> None:
        self._length, self._text, self._has_value = self._length + len(text), text, True

    def _start(self, tag: str, given: Mapping[str, str]) -> None:
        tag, given = tag.rpartition(":")[2], {k.rpartition(":")[2]: v for k, v in given.items()}
        if tag in ("sheetData", "table"):
            self._cells += self._height * self._width
            self._row, self._rows, self._height, self._width = 0, 1, 0, 0
        elif tag in ("row", "table-row"):
            self._rows, self._column = int(given.get("number-rows-repeated", 1)), 0
            self._row = int(given.get("r", self._row + self._rows))
        elif tag in ("c", "table-cell", "covered-table-cell", "si"):
            self._start_cell(given)
        elif tag == "s":  # a run of spaces
            self._length += abs(int(given.get("c", 1)))

    def _start_cell(self, given: Mapping[str, str]) -> None:
        self._columns = int(given.get("number-columns-repeated", 1))
        self._column += self._columns
        if address := _ADDRESS.fullmatch(given.get("r", "").upper()):
            letters = enumerate(address[1][::-1])
            self._column = sum((ord(letter) - 64) * 26**place for place, letter in letters)
            self._row = int(address[2])
        self._length, self._is_shared = len(given.get("string-value", "")), given.get("t") == "s"
        self._has_value = "value-type" in given

    def _end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self._shared.append(self._length)
        elif tag in ("c", "table-cell", "covered-table-cell") and self._has_value:
            index = int(self._text) if self._is_shared and self._text.isdecimal() else -1
            length = self._shared[index] if 0 <= index < len(self._shared) else self._length
            self._characters += length * self._rows * self._columns
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)
            if self._cells + self._height * self._width > MOST_CELLS:
                _refuse(self._path, f"its values are spread over more than {MOST_CELLS:,} cells")
            if self._characters > MOST_CHARACTERS:
                _refuse(self._path, f"holds over {MOST_CHARACTERS:,} characters")
