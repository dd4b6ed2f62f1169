"""Kaldi's text tables: one `id value` a line."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from espst.base.errors import ErrorHandler, refuse
from espst.base.paths import locator
from espst.base.reading import numbered_lines
from espst.base.writing import write_text

Table = dict[str, str]

_SEPARATOR = re.compile(r"[ \t]+")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"|<;&]+)""")
_IN_ARCHIVE = re.compile(r"(.+?(?:\.(?:h5|hdf5|npz)(?=:)|(?=:\d+(?:\[.*\])?$))):.*")


def read_table(path: Path, report: ErrorHandler = refuse) -> Table:
    """Read a table in any order. A value may be empty; an id may not be repeated."""
    table: Table = {}
    for number, line in numbered_lines(path):
        key, *value = _SEPARATOR.split(line, maxsplit=1)
        # File systems and editors disagree on how to spell accents, and ids come from both.
        key = unicodedata.normalize("NFC", key.replace("\u200b", ""))
        if key in table:
            report(f"{path}:{number}: the id {key} is repeated; keep one of its lines")
        table.setdefault(key, "".join(value))
    if path.name in ("wav.scp", "feats.scp"):
        return dict(zip(table, map(locator(path), table.values()), strict=True))
    return table


def split_fields(line: str) -> list[str]:
    return [field for field in _SEPARATOR.split(unicodedata.normalize("NFC", line)) if field]


def read_ids(path: Path) -> set[str]:
    """Read the first field of each line; repeats are harmless."""
    return {split_fields(line)[0] for _, line in numbered_lines(path)}


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write in Kaldi's order, which for UTF-8 is that of the code points."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip(" ") + "\n" for key in sorted(table)))


def files_named(places: Iterable[str]) -> list[Path]:
    """Return the files in values of a wav.scp or feats.scp. A command names those that exist."""
    names: dict[str, None] = {}
    for place in places:
        if place.endswith("|"):
            names |= dict.fromkeys(filter(os.path.isfile, map("".join, _WORD.findall(place))))
        else:
            inside = _IN_ARCHIVE.fullmatch(place)
            names[inside[1] if inside else place] = None
    return list(map(Path, names))
