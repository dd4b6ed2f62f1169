"""Filters on Kaldi's text tables."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError, first_few
from espst.base.options import argument, option
from espst.base.reading import read_symbols
from espst.bin.streams import print_lines, read_lines
from espst.kaldi.tables import read_ids, read_table, split_fields

logger = logging.getLogger(__name__)

_INPUT = "the table; by default standard input"
_FIELDS = "the fields to change, counted from 1, such as 1, 2- or 2-4"


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    table: Path | None = argument(_INPUT, None)

    def rows(self) -> list[list[str]]:
        return [fields for line in read_lines(self.table) if (fields := split_fields(line))]


def utt2spk_to_spk2utt(options: TableOptions) -> None:
    speakers: dict[str, list[str]] = {}
    for key, *rest in options.rows():
        if len(rest) != 1:
            raise InputError(
                f"{options.table or 'standard input'}: {key}: expected `utterance speaker`"
            )
        speakers.setdefault(rest[0], []).append(key)
    print_lines(" ".join([speaker, *keys]) for speaker, keys in speakers.items())


def spk2utt_to_utt2spk(options: TableOptions) -> None:
    print_lines(f"{key} {speaker}" for speaker, *keys in options.rows() for key in keys)


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    ids: Path = argument("a file whose lines start with the ids")
    source: TableOptions
    exclude: bool = option("keep the other lines instead", False, switch=True)
    field: int = option("the table's field that holds the id", 1, low=1, aliases=("-f",))


def filter_scp(options: FilterOptions) -> None:
    ids, index = read_ids(options.ids), options.field - 1
    rows = ((line, split_fields(line)) for line in read_lines(options.source.table))
    has_id = ((line, row[index] in ids) for line, row in rows if len(row) > index)
    print_lines(line for line, is_listed in has_id if is_listed != options.exclude)


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    map: Path = argument("a table of `old new` lines")
    source: TableOptions
    field: str = option(_FIELDS, "1-", aliases=("-f",))
    permissive: bool = option("keep what the map lacks", False, switch=True)
    map_oov: str | None = option("treat what the map lacks as this", None)

    def chosen(self) -> Callable[[int], bool]:
        bounds = re.fullmatch(r"(\d*)([-:]?)(\d*)", self.field)
        if not bounds or not (bounds[1] or bounds[3]):
            raise InputError(f"-f: expected fields such as 1, 2- or 2-4, not {self.field!r}")
        last = bounds[3] if bounds[2] else bounds[1]
        return lambda number: int(bounds[1] or 1) <= number <= int(last or number)


def apply_map(options: MapOptions) -> None:
    table, chosen, rows = read_table(options.map), options.chosen(), options.source.rows()
    if options.map_oov and options.map_oov not in table and not options.map_oov.isdecimal():
        raise InputError(f"{options.map}: lacks {options.map_oov}, which --map-oov names; add it")
    fallback = options.map_oov and table.get(options.map_oov, options.map_oov)
    wanted = (word for row in rows for number, word in enumerate(row, 1) if chosen(number))
    if unknown := dict.fromkeys(word for word in wanted if word not in table):
        if not (fallback or options.permissive):
            raise InputError(
                f"{options.map}: lacks {first_few(unknown)}; add them, or give --permissive"
            )
        logger.warning("%s lacks %s", options.map, first_few(unknown))
    print_lines(
        " ".join(
            table.get(word, fallback or word) if chosen(n) else word
            for n, word in enumerate(row, 1)
        )
        for row in rows
    )


sym2int = apply_map


@dataclass(frozen=True, kw_only=True)
class WordOptions:
    words: Path = argument("the words to keep, one a line")
    source: TableOptions
    exclude: bool = option("drop them instead", False, aliases=("-v",), switch=True)


def filt(options: WordOptions) -> None:
    listed = set(read_symbols(options.words))

    def change(word: str) -> str:
        if options.exclude:
            return "" if word in listed else word
        return word if word in listed else "<UNK>"

    lines = read_lines(options.source.table)
    print_lines(" ".join(filter(None, map(change, split_fields(line)))) for line in lines)
