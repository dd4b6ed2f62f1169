"""A corpus as a table, with a row for each utterance."""

import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from espst.base.errors import ErrorHandler
from espst.corpus.entries import SPLITS, Entry, audio_source, split_named
from espst.corpus.spreadsheet import Columns, read_rows

_COLUMNS = Columns(
    required=("audio", "translation"),
    optional=("transcript", "speaker", "start", "end", "split"),
    aliases={
        "transcription": "transcript",
        **dict.fromkeys(("start time", "start_time", "begin", "begin time"), "start"),
        **dict.fromkeys(("end time", "end_time", "stop"), "end"),
    },
    together=("start", "end"),
)
_CLOCK = r"(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]?\d(?!\d))"
_NUMBER = r"(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?"
_TIME = re.compile(rf"(?:{_CLOCK})?({_NUMBER}) ?s?")


def read_entries(path: Path, report: ErrorHandler) -> list[Entry]:
    entries = []
    for number, row in read_rows(path, _COLUMNS, report):
        try:
            entries.append(_entry(row, path.parent, f"{path}:{number}"))
        except ValueError as error:
            report(f"{path}:{number}: {error}")
    return entries


def _entry(row: Mapping[str, str], folder: Path, where: str) -> Entry:
    suffix = Path(row.get("audio", "")).suffix
    if any(suffix in cell.partition("\n")[2] for cell in row.values() if suffix):
        raise ValueError("a quotation mark opens here, and closes in a later row; double both")
    start, end = (_seconds(name, row.get(name, "")) for name in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"it ends at {end:g} s, and starts at {start or 0:g}; correct the times")
    split = row.get("split", "")
    if split and not split_named(split):
        raise ValueError(f"{split!r} is no split; write {', '.join(SPLITS)}, or nothing")
    return Entry(
        where=where,
        audio=audio_source(_find(row.get("audio", ""), folder)),
        translation=row.get("translation", ""),
        transcript=row.get("transcript", ""),
        speaker=row.get("speaker", ""),
        start=start or 0.0,
        end=end,
        split=split_named(split),
    )


def _seconds(column: str, text: str) -> float | None:
    if not text:
        return None
    if not (match := _TIME.fullmatch(text)):
        raise ValueError(f"the {column} {text!r} is no time; write seconds, mm:ss or hh:mm:ss")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 6)


def _find(name: str, folder: Path) -> Path:
    """The table may have been written on a system that spells paths and accents otherwise."""
    if not name:
        raise ValueError("its audio cell is empty; name the recording in every row")
    slashed = name.replace("\\", "/")
    for spelling in (name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))):
        if os.path.isfile(path := folder / os.path.expanduser(spelling)):  # noqa: PTH111, PTH113, which never raise
            return path
    raise ValueError(f"there is no file {folder / name}; give its path from the table's folder")
