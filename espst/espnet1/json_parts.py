"""Build a data.json from one table for each field, as recipes' own data2json.sh scripts do."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from espst.base.errors import InputError, first_few
from espst.data.data_json import read_utts
from espst.kaldi.tables import read_table

logger = logging.getLogger(__name__)

Entries = dict[str, dict[str, Any]]

_TYPES: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "shape": lambda text: [int(size) for size in text.strip("[]").split(",")],
}
_NAMES = {"input": "input", "output": "target"}


def _read_field(spec: str, allow_empty: bool) -> tuple[str, dict[str, object]]:
    """Read `FIELD:TABLE` or `FIELD:TABLE:TYPE`."""
    name, path, kind = (*spec.split(":", 2), "", "")[:3]
    if not path or (kind or "str") not in _TYPES:
        raise InputError(f"expected FIELD:TABLE, or with :{', :'.join(_TYPES)} added, not {spec!r}")
    values = {}
    for key, text in read_table(Path(path)).items():
        if not (text or allow_empty):
            raise InputError(
                f"{path}: {key} has no value; add one, or give --allow-one-column true"
            )
        try:
            values[key] = _TYPES[kind or "str"](text)
        except ValueError:
            raise InputError(f"{path}: {key}: {text!r} is not of type {kind}; correct it") from None
    return name, values


def merged(
    sides: Mapping[str, Sequence[Sequence[str]]], others: Sequence[str], allow_empty: bool
) -> Entries:
    """`sides` has, for `input` and `output`, the fields of each of their elements."""
    specs = [*(spec for groups in sides.values() for group in groups for spec in group), *others]
    fields = {spec: _read_field(spec, allow_empty) for spec in specs}
    keys = {key for _, values in fields.values() for key in values}
    for spec, (_, values) in fields.items():
        if lacking := sorted(keys - values.keys()):
            raise InputError(f"{spec.split(':')[1]} lacks {first_few(lacking)}; add the lines")

    def element(key: str, group: Sequence[str]) -> dict[str, object]:
        return {fields[spec][0]: fields[spec][1][key] for spec in group}

    utts: Entries = {key: element(key, others) for key in keys}
    for side, groups in sides.items():
        for key, entry in utts.items():
            named = enumerate(groups, 1)
            entry[side] = [{"name": f"{_NAMES[side]}{n}"} | element(key, own) for n, own in named]
    return utts


def extended(path: Path, field_files: Sequence[Path], side: str) -> Entries:
    """Add an element, made of scp2json.py's files, to each utterance's `input` or `output`."""
    utts: Entries = read_utts(path)["utts"]
    fields = [read_utts(file)["utts"] for file in field_files]
    for file, own in zip(field_files, fields, strict=True):
        if not utts.keys() & own.keys():
            raise InputError(f"{file} has none of the utterances in {path}; give this set's")
        if lacking := sorted(utts.keys() - own.keys()):
            logger.warning("%s lacks %s; left out", file, first_few(lacking))
            utts = {key: entry for key, entry in utts.items() if key in own}
    length, width = f"{side[0]}len", f"{side[0]}dim"
    for key, entry in utts.items():
        element = {name: value for own in fields for name, value in own[key].items()}
        sizes = [str(element.pop(name)) for name in (length, width) if name in element]
        if not all(map(str.isdecimal, sizes)):
            raise InputError(f"{key}: {length} and {width} must be counts, not {' '.join(sizes)}")
        elements = entry.setdefault(side, [])
        element["name"] = f"{_NAMES[side]}{len(elements) + 1}"
        elements.append(element | ({"shape": list(map(int, sizes))} if sizes else {}))
    return utts
