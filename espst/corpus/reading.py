"""Read a corpus in any of its forms, and divide it into sets."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espst.base.errors import ErrorHandler, InputError, first_few
from espst.corpus import talks
from espst.corpus.data_directory import read_directory
from espst.corpus.data_sets import read_set
from espst.corpus.entries import SPLITS, TEST, UNPACKED, Corpus, Entry, Languages, collecting_errors
from espst.corpus.folders import TIER_SUFFIXES, TierFileReader, files_in, with_suffix
from espst.corpus.manifests import find_manifests
from espst.corpus.options import ReadingOptions
from espst.corpus.records import RecordReader
from espst.corpus.sidecars import SUBTITLES, read_folder
from espst.corpus.stored_splits import Row, first_rows, keep_splits, read_rows, splits_file
from espst.corpus.table import read_entries
from espst.corpus.tiered import read_tier_files
from espst.text.normalise import normalise

logger = logging.getLogger(__name__)

_MOST_REFERENCES = 4
_ENOUGH_TRANSLATIONS = 200  # to train a translator on, however many rows have none
_ENOUGH_TO_TEST = 20  # of them with speech


def read_corpus(
    paths: Sequence[Path], asked: Languages, options: ReadingOptions, data: Path
) -> Corpus:
    """Return the entries as they are, whatever texts they have.

    Args:
        paths: the corpus, or several ELAN files or TextGrids.
        data: the recipe's folder of data directories, for audio that has to be unpacked.
    """
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder; correct --corpus")
    with collecting_errors() as report:
        entries, found, _ = _read_any_form(paths, asked, options, data, report)
    if not any(entry.audio for entry in entries):
        raise InputError(f"{paths[0]}: holds no utterances; give recordings with their texts")
    languages = Languages(found.source or asked.source, found.target or asked.target)
    entries = list(map(_normalised, entries))
    if not options.translates and not any(entry.transcript for entry in entries):
        entries = [replace(e, transcript=e.translation, translation="") for e in entries]
    _check_shared_sound(spoken := [entry for entry in entries if entry.audio])
    texts = [entry for entry in entries if entry.output and not entry.audio]
    if texts:
        places = first_few([entry.where for entry in texts], 3)
        logger.info("%d rows name no recording, and are text alone: %s", len(texts), places)
    return Corpus(spoken, languages, texts)


def _read_any_form(
    paths: Sequence[Path],
    asked: Languages,
    options: ReadingOptions,
    data: Path,
    report: ErrorHandler,
) -> Corpus:
    path = paths[0]
    if paths[1:] and len(with_suffix(paths, TIER_SUFFIXES)) < len(paths):
        raise InputError(
            "only ELAN files and TextGrids can be given several at a time; give a folder"
        )
    if path.is_dir() and (path / "wav.scp").is_file():
        return read_directory(path, asked, options.translates)
    if listings := talks.find_listings(path):
        return talks.read_talks(path, listings, asked, options.translates, report)
    if manifests := find_manifests(path, asked):
        return RecordReader(options, asked, data / UNPACKED, report).read(path, manifests)
    files = files_in(path) if path.is_dir() else paths
    tiered = with_suffix(files, TIER_SUFFIXES)
    # Subtitles with an ELAN file of their name were exported from it.
    stems = {own.parent / own.name.partition(".")[0] for own in tiered}
    subtitled = {own.parent / own.name.partition(".")[0] for own in with_suffix(files, SUBTITLES)}
    is_asked = options.transcript_tier or options.translation_tier
    if tiered and (is_asked or len(subtitled - stems) <= len(stems)):
        return Corpus(read_tier_files(tiered, path, TierFileReader(files), options, report), asked)
    if path.is_dir():
        return read_folder(path, files, asked, options.translates, report)
    return Corpus(read_entries(path, options, report), asked)


def tasks_for(corpus: Corpus, options: ReadingOptions) -> tuple[str, ...]:
    """Return those that were asked for, or else those that the corpus has the texts for."""
    translated = sum(bool(entry.translation) for entry in corpus.entries)
    if translated >= _ENOUGH_TO_TEST:
        translated += sum(bool(entry.transcript and entry.translation) for entry in corpus.texts)
    is_enough = translated >= min(_ENOUGH_TRANSLATIONS, len(corpus.entries) / 4)
    return options.tasks or (("asr", "st") if is_enough else ("asr",))


def with_stored_splits(
    corpus: Corpus, path: Path, tasks: Sequence[str], data: Path
) -> tuple[list[Entry], list[Row]]:
    """Return the entries to use, in the splits that the folder `data` has had, and their rows."""
    file, source = splits_file(data), corpus.languages.source
    stored = read_rows(file) if file.exists() else first_rows(_written(data, source), path)
    return keep_splits(_usable(corpus.entries, tasks), stored, path)


def _written(data: Path, source: str | None) -> list[Entry]:
    """Read back the data directories of a recipe that has stored no splits."""
    if not all((data / name / "segments").is_file() for name in SPLITS):
        return []
    return [entry for name in SPLITS for entry in read_set(data / name, source)]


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


def _usable(entries: Sequence[Entry], tasks: Sequence[str]) -> list[Entry]:
    kept: dict[object, Entry] = {}
    lacking, repeated = [], []
    for entry in entries if "st" in tasks else (replace(e, translation="") for e in entries):
        text = entry.output if "asr" in tasks else entry.translation
        if not text and entry.split != TEST:
            lacking.append(entry.where)
        elif kept.setdefault((entry.clip, text), entry) is not entry:
            repeated.append(entry.where)
    needed = "text" if tasks[1:] else "transcript" if "asr" in tasks else "translation"
    for places, reason in ((lacking, f"have no {needed}"), (repeated, "repeat others")):
        if places:
            logger.warning(
                "%d utterances %s, and are left out: %s", len(places), reason, first_few(places, 3)
            )
    return list(kept.values())
