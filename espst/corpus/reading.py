"""Read a corpus in any of its forms, and divide it into sets."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from espst.base.errors import InputError, first_few
from espst.corpus import talks
from espst.corpus.data_directory import read_directory
from espst.corpus.data_sets import read_set
from espst.corpus.entries import SPLITS, TEST, UNPACKED, Corpus, Entry, Languages, collecting_errors
from espst.corpus.manifests import find_manifests
from espst.corpus.records import RecordReader
from espst.corpus.spreadsheet import TableOptions
from espst.corpus.stored_splits import (
    Row,
    first_rows,
    keep_splits,
    read_rows,
    splits_file,
    write_rows,
)
from espst.corpus.subtitled import read_folder
from espst.corpus.table import read_entries
from espst.text.normalise import normalise

logger = logging.getLogger(__name__)

_MOST_REFERENCES = 4


def read_corpus(
    path: Path, asked: Languages, table: TableOptions, data: Path
) -> tuple[Corpus, list[Row]]:
    """Return the entries, each with a split, and the rows by which a recipe keeps those splits.

    Args:
        data: the recipe's folder of data directories, for audio that has to be unpacked.
    """
    entries, languages = _read_entries(path, asked, table, data)
    entries, rows = keep_splits(entries, [], path)
    return Corpus(entries, languages), rows


def read_for_recipe(path: Path, asked: Languages, table: TableOptions, data: Path) -> Corpus:
    """As `read_corpus`, but with the splits that the folder `data` had before, which it stores."""
    (entries, languages), file = _read_entries(path, asked, table, data), splits_file(data)
    stored = read_rows(file) if file.exists() else first_rows(_written(data, asked), path)
    entries, rows = keep_splits(entries, stored, path)
    write_rows(file, rows)
    return Corpus(entries, languages)


def _written(data: Path, asked: Languages) -> list[Entry]:
    """Read back the data directories of a recipe that has stored no splits."""
    if not all((data / name / "segments").is_file() for name in SPLITS):
        return []
    return [entry for name in SPLITS for entry in read_set(data / name, asked.source)]


def _read_entries(path: Path, asked: Languages, table: TableOptions, data: Path) -> Corpus:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; correct --corpus")
    with collecting_errors() as report:
        if path.is_dir() and (path / "wav.scp").is_file():
            entries, found = read_directory(path, asked)
        elif listings := talks.find_listings(path):
            entries, found = talks.read_talks(path, listings, asked, report)
        elif manifests := find_manifests(path, asked):
            reader = RecordReader(table, asked, data / UNPACKED, report)
            entries, found = reader.read(path, manifests)
        elif path.is_dir():
            entries, found = read_folder(path, asked, report)
        else:
            entries, found = read_entries(path, table, report), asked
    if not entries:
        raise InputError(f"{path}: holds no utterances; list the recordings and their translations")
    languages = Languages(found.source or asked.source, found.target or asked.target)
    return Corpus(_usable(list(map(_normalised, entries))), languages)


def _normalised(entry: Entry) -> Entry:
    names = "translation", "transcript", "speaker"
    texts = {name: normalise(getattr(entry, name)) for name in names}
    return replace(entry, **texts)  # type: ignore[arg-type]


def _check_shared_sound(entries: list[Entry]) -> None:
    """A few rows may be translations of one sentence. More are sentences that lack times."""
    by_clip = defaultdict(list)
    for entry in entries:
        by_clip[entry.clip].append(entry)
    for own in by_clip.values():
        translations, transcripts = {e.translation for e in own}, {e.transcript for e in own} - {""}
        if len(translations) > _MOST_REFERENCES or len(transcripts) > 2:
            raise InputError(
                f"{first_few([entry.where for entry in own], 3)}: these have one sound but "
                "different texts; give each its start and end, in seconds"
            )
    if shared := [
        own[0].where for own in by_clip.values() if len({e.translation for e in own}) > 1
    ]:
        logger.info(
            "%d recordings have several translations: %s", len(shared), first_few(shared, 3)
        )


def _usable(entries: list[Entry]) -> list[Entry]:
    _check_shared_sound(entries)
    kept: dict[object, Entry] = {}
    untranslated, repeated = [], []
    for entry in entries:
        if not entry.translation and entry.split != TEST:
            untranslated.append(entry.where)
        elif kept.setdefault((entry.clip, entry.translation), entry) is not entry:
            repeated.append(entry.where)
    for places, reason in ((untranslated, "have no translation"), (repeated, "repeat others")):
        if places:
            logger.warning(
                "%d utterances %s, and are left out: %s", len(places), reason, first_few(places, 3)
            )
    return list(kept.values())
