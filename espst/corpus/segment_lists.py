"""Read the segments that a table, a MuST-C YAML file or Kaldi's `segments` lists, in its order."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from espst.audio.recordings import is_command
from espst.base.errors import ErrorHandler, InputError, first_few
from espst.base.reading import numbered_lines
from espst.corpus.audio_cells import AudioFinder
from espst.corpus.data_directory import located
from espst.corpus.entries import Entry, Languages, audio_source, collecting_errors
from espst.corpus.folders import folded
from espst.corpus.options import TableOptions
from espst.corpus.spreadsheet import read_sheets
from espst.corpus.table import entries_of
from espst.corpus.talks import listed_entries
from espst.corpus.workbooks import WORKBOOKS
from espst.kaldi.tables import read_table
from espst.text.normalise import normalise

_TABLES = ".csv", ".tsv", ".txt", *WORKBOOKS


def read_segment_list(path: Path, recordings: Sequence[Path], table: TableOptions) -> list[Entry]:
    """Names are looked for among `recordings`, if any are given, and else where the format says."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; correct --segments")
    given, suffix = _among(recordings) if recordings else None, path.suffix.lower()
    with collecting_errors() as report:
        if suffix in (".yaml", ".yml"):
            entries = [*listed_entries(path, {}, Languages(), report, given)]
        elif suffix in _TABLES:
            required = [("audio",) if len(recordings) != 1 else ("audio", "start")]
            find = given or AudioFinder(path.parent).find
            sheets = read_sheets(path, table, required, report)
            entries = [entry for own in sheets for entry in entries_of(own, find, report)]
        else:
            entries = [*_kaldi_segments(path, given, report)]
    if not entries:
        raise InputError(
            f"{path}: lists no segments; give a table, a MuST-C YAML file or `segments`"
        )
    return [replace(entry, speaker=normalise(entry.speaker)) for entry in entries]


def _among(recordings: Sequence[Path]) -> Callable[[str], Path]:
    by_stem = defaultdict(list)
    for path in dict.fromkeys(recordings):
        by_stem[folded(path.stem)].append(path)

    def find(name: str) -> Path:
        own = PureWindowsPath(name)
        found = by_stem.get(folded(own.name)) or by_stem.get(folded(own.stem), [])
        found = [path for path in found if path.parent.name == own.parent.name] or found
        if not name and len(recordings) == 1:
            return recordings[0]
        if len(found) != 1:
            which = first_few(found, between=" or ") or "none of the recordings that were given"
            raise ValueError(
                f"{name!r} may be {which}; give its recording, and no other of its name"
            )
        return found[0]

    return find


def _kaldi_segments(
    path: Path, given: Callable[[str], Path] | None, report: ErrorHandler
) -> Iterator[Entry]:
    @functools.cache
    def beside(name: str) -> dict[str, str]:
        return read_table(path.with_name(name)) if path.with_name(name).is_file() else {}

    def source(recording: str) -> str:
        listed = beside("wav.scp").get(recording, "")
        if listed and not is_command(listed):
            return audio_source(given(listed)) if given else located(listed, path.parent)
        if not given:
            raise ValueError(
                f"no wav.scp beside it has a file for {recording}; give the recordings"
            )
        return audio_source(given(recording))

    for number, line in numbered_lines(path):
        try:
            key, recording, start, end, channel = _fields(line)
            speaker, where = beside("utt2spk").get(key, ""), f"{path}:{number}"
            audio = source(recording)
            yield Entry(
                where=where, audio=audio, start=start, end=end, channel=channel, speaker=speaker
            )
        except ValueError as error:
            report(f"{path}:{number}: {error}")


def _fields(line: str) -> tuple[str, str, float, float | None, int]:
    """An end of -1 is the recording's."""
    try:
        key, recording, first, last, *channel = line.split()
        start, end = float(first), float(last)
        if 0 <= start < 1e9 and (start < end < 1e9 or end == -1) and len(channel) < 2:
            return key, recording, start, None if end == -1 else end, int(*channel or ["-1"])
    except ValueError:
        pass
    raise ValueError("expected `utterance recording start end`, with the times in seconds")
