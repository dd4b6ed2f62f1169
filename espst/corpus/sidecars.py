"""A corpus as a folder of recordings, with subtitles or a text file beside each."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from espst.annotations.subtitle_reading import ReadCue, read_subtitles
from espst.annotations.tiers import Annotation, Timeline, read_limited
from espst.base.errors import ErrorHandler, InputError, first_few
from espst.corpus.entries import UNMARKED, Corpus, Entry, Languages, audio_source, split_named
from espst.corpus.folders import recordings_among, with_suffix
from espst.corpus.pairing import parts_of
from espst.text.languages import base_language

logger = logging.getLogger(__name__)

SUBTITLES, PLAIN = (".srt", ".vtt"), (".lab", ".txt")

_LANGUAGE = re.compile(r"\.([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)?)")

Sidecars = Mapping[str, Path]  # by their languages


def read_folder(
    folder: Path, files: Sequence[Path], asked: Languages, translates: bool, report: ErrorHandler
) -> Corpus:
    suffixes = SUBTITLES if with_suffix(files, SUBTITLES) else PLAIN
    paired = _pair(folder, files, suffixes, report)
    marks = {mark for own in paired.values() for mark in own}
    languages = _languages(marks, asked, translates, suffixes == PLAIN, folder)
    read = _cues if suffixes == SUBTITLES else _whole
    entries: list[Entry] = []
    for recording, own in paired.items():
        split = split_named(recording.relative_to(folder).parts[0])
        texts = [None if mark is None else own.get(mark) for mark in languages]
        try:
            entries += (replace(entry, split=split) for entry in read(recording, *texts))
        except (InputError, ValueError) as error:
            report(str(error))
    if bare := [path for path, own in paired.items() if not own.keys() & {*languages}]:
        logger.warning(
            "%d recordings have no text, and are left out: %s", len(bare), first_few(bare)
        )
    return Corpus(entries, languages)


def _languages(
    marks: set[str], asked: Languages, translates: bool, is_plain: bool, folder: Path
) -> Languages:
    """Return the marks of the transcripts' and the translations' files.

    Unless the flags say otherwise, unmarked subtitles are translations, and an unmarked text file
    is a transcript.
    """
    named = max(marks)
    is_spoken = named and base_language(named) == base_language(asked.source or "")
    if is_plain and translates and marks - {named} == {UNMARKED} and not is_spoken:
        return Languages(UNMARKED, named)
    is_alone = is_plain and len(marks) == 1 and not asked.target
    return asked.among(marks, folder, translates and not is_alone)


def _pair(
    folder: Path, files: Sequence[Path], suffixes: Sequence[str], report: ErrorHandler
) -> dict[Path, Sidecars]:
    recordings = recordings_among(files)
    paired: dict[Path, dict[str, Path]] = {path: {} for path in sorted(recordings.values())}
    for path in (path for suffix in suffixes[::-1] for path in with_suffix(files, [suffix])):
        stem = path.with_suffix("")
        if stem in recordings:
            paired[recordings[stem]][UNMARKED] = path
        elif (mark := _LANGUAGE.fullmatch(stem.suffix)) and stem.with_suffix("") in recordings:
            paired[recordings[stem.with_suffix("")]][mark[1]] = path
        elif path.suffix.lower() != ".txt":  # which may be a README
            report(f"{path}: has no recording of the same name beside it; rename one of them")
    if any(paired.values()):
        return {**paired}
    if suffixes == SUBTITLES:
        raise InputError(f"{folder}: no subtitles have a recording; name them like a.srt and a.wav")
    tables = with_suffix(files, (".csv", ".tsv", ".xlsx", ".ods"))
    advice = f"such as {tables[0]}" if tables else "or put such files beside the recordings"
    raise InputError(
        f"{folder}: holds no ELAN files, TextGrids, subtitles or texts; give a table, {advice}"
    )


def _whole(recording: Path, source: Path | None, target: Path | None) -> Iterator[Entry]:
    transcript, translation = (read_limited(path) if path else "" for path in (source, target))
    if where := source or target:
        audio = audio_source(recording)
        yield Entry(where=str(where), audio=audio, transcript=transcript, translation=translation)


def _cues(recording: Path, source: Path | None, target: Path | None) -> Iterator[Entry]:
    """A translation takes the transcripts that are shown with it. The others stand alone."""
    spoken = {Annotation(*cue[1:4]): cue for cue in read_subtitles(source)} if source else {}
    timeline, unmatched = Timeline(spoken), []
    for cue in read_subtitles(target) if target else ():
        parts = parts_of(Annotation(*cue[1:4]), timeline)
        unmatched += [cue.line] * (parts is None)
        for part in parts or ():
            spoken.pop(part, None)
        transcript = " ".join(part.text for part in parts or ())
        yield replace(_entry(recording, target, cue), translation=cue.text, transcript=transcript)
    yield from (replace(_entry(recording, source, c), transcript=c.text) for c in spoken.values())
    if unmatched:
        logger.warning(
            "%s: %d cues get no transcript, since %s is cut elsewhere; see the lines %s",
            *(target, len(unmatched), source, first_few(unmatched)),
        )


def _entry(recording: Path, subtitles: Path | None, cue: ReadCue) -> Entry:
    where, audio = f"{subtitles}:{cue.line}", audio_source(recording)
    return Entry(where=where, audio=audio, start=cue.start, end=cue.end, speaker=cue.speaker)
