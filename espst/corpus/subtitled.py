"""A corpus as a folder of recordings, with subtitles beside each."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from espst.annotations.srt_reading import SrtCue, read_srt
from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.errors import ErrorHandler, InputError, first_few
from espst.corpus.entries import UNMARKED, Corpus, Entry, Languages, audio_source, split_named

logger = logging.getLogger(__name__)

_WITHIN, _SLACK = 0.75, 0.3  # a share of a cue, and seconds
_LANGUAGE = re.compile(r"\.([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)?)")


def read_folder(folder: Path, asked: Languages, report: ErrorHandler) -> Corpus:
    subtitles = _pair(folder, report)
    languages = asked.among({mark for files in subtitles.values() for mark in files}, folder)
    entries: list[Entry] = []
    for recording, files in subtitles.items():
        split = split_named(recording.relative_to(folder).parts[0])
        try:
            entries += (replace(e, split=split) for e in _entries(recording, files, languages))
        except (InputError, ValueError) as error:
            report(str(error))
    if bare := [path for path, files in subtitles.items() if languages.target not in files]:
        logger.warning(
            "%d recordings have no translation, and are left out: %s", len(bare), first_few(bare)
        )
    return Corpus(entries, languages)


def _pair(folder: Path, report: ErrorHandler) -> dict[Path, dict[str, Path]]:
    """Return each recording's subtitle files by their languages."""
    by_suffix: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            by_suffix[path.suffix.lower()].append(path)
    if not by_suffix[".srt"]:
        tables = by_suffix[".csv"] + by_suffix[".tsv"]
        others = "a data directory, or recordings with SRT files"
        advice = f"such as {tables[0]}" if tables else others
        raise InputError(f"{folder}: holds no wav.scp or .srt files; give a table, {advice}")
    recordings = {p.with_suffix(""): p for end in MEDIA_SUFFIXES[::-1] for p in by_suffix[end]}
    paired: dict[Path, dict[str, Path]] = {path: {} for path in sorted(recordings.values())}
    for path in by_suffix[".srt"]:
        stem = path.with_suffix("")
        if stem in recordings:
            paired[recordings[stem]][UNMARKED] = path
        elif (mark := _LANGUAGE.fullmatch(stem.suffix)) and stem.with_suffix("") in recordings:
            paired[recordings[stem.with_suffix("")]][mark[1]] = path
        else:
            report(f"{path}: has no recording of the same name beside it; rename one of them")
    if not any(paired.values()):
        raise InputError(f"{folder}: no subtitles have a recording; name them like a.srt and a.wav")
    return paired


def _entries(recording: Path, files: Mapping[str, Path], languages: Languages) -> Iterator[Entry]:
    source, path = (None if mark is None else files.get(mark) for mark in languages)
    if path is None:
        return
    spoken = list(read_srt(source)) if source else []
    cues = [(cue, _transcript(cue, spoken)) for cue in read_srt(path)]
    if unmatched := [cue.line for cue, transcript in cues if transcript is None]:
        logger.warning(
            "%s: %d cues get no transcript, since %s is cut elsewhere; see the lines %s",
            *(path, len(unmatched), source, first_few(unmatched)),
        )
    for cue, transcript in cues:
        yield Entry(
            where=f"{path}:{cue.line}",
            audio=audio_source(recording),
            translation=cue.text,
            transcript=transcript or "",
            start=cue.start,
            end=cue.end,
        )


def _transcript(cue: SrtCue, spoken: Sequence[SrtCue]) -> str | None:
    """Join the cues that are shown with this one, or return None if one reaches well beyond it."""
    texts = []
    for other in spoken:
        shared = min(cue.end, other.end) - max(cue.start, other.start)
        if shared >= _WITHIN * (other.end - other.start):
            texts.append(other.text)
        elif shared > _SLACK:
            return None
    return " ".join(texts)
