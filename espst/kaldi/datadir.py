"""Kaldi data directories: tables that describe one set of utterances."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from espst.base.errors import ErrorHandler, InputError, error_message, first_few, refuse
from espst.base.writing import back_up
from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import Table, read_table, split_fields, write_table

logger = logging.getLogger(__name__)

Index = Literal["utterance", "recording", "speaker"]

_PATTERNS = ("wav.scp", "segments", "feats.scp", "text", "text.*", "utt2*", "reco2*", "spk2gender")
_BACKUP_SUFFIXES = ("~", ".bak", ".old", ".orig", ".tmp")
# Tables that are computed from the audio, and so lack the utterances that gave no frames.
FEATURE_TABLES = ("feats.scp", "utt2num_frames", "utt2dur")
ORDER_TABLE = "utt2line"  # each utterance's place in the corpus, which sorting by id loses
_KALDI_TABLE = re.compile(r"(?!text\.|utt2).*|utt2(spk|dur|lang|line|num_frames|speed|uniq)")
_LANGUAGE = r"\.[a-z]{2,3}([-_][A-Za-z0-9]+)*"
_RECIPE_TEXT = re.compile(rf"text(\.(tc|lc|lc\.rm)({_LANGUAGE})?)?")
_LANGUAGE_TEXT = re.compile(f"text{_LANGUAGE}")


class Segment(NamedTuple):
    """Where an utterance lies in its recording, in seconds.

    `end` None is the recording's end, and `channel` -1 leaves the choice to fbank.conf.
    """

    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int = -1


def parse_segment(line: str) -> Segment:
    """Raises ValueError."""
    try:
        recording, *fields = split_fields(line)
        start, end = (float(time.replace(",", ".")) for time in fields[:2])
        (channel,) = map(int, fields[2:] or ["-1"])
    except ValueError:
        raise ValueError(f"expected `recording start end` in seconds, not {line[:80]!r}") from None
    if not (0 <= start < math.inf and (start <= end < math.inf or end == -1)):
        raise ValueError(f"it cannot run from {start} to {end} s; correct the times")
    return Segment(recording, start, None if end == -1 else end, channel)


def table_paths(folder: Path) -> list[Path]:
    found = (path for pattern in _PATTERNS for path in sorted(folder.glob(pattern)))
    return [path for path in found if path.is_file() and not path.name.endswith(_BACKUP_SUFFIXES)]


def side_tables(names: Collection[str]) -> set[str]:
    """Pick the tables, such as `text.checked`, that have no say in which utterances there are.

    `text.LANG` is one only beside `text` or `text.CASE.LANG`, which recipes read instead.
    """
    texts = _RECIPE_TEXT if any(map(_RECIPE_TEXT.fullmatch, names)) else _LANGUAGE_TEXT
    return {name for name in names if not (_KALDI_TABLE.fullmatch(name) or texts.fullmatch(name))}


@dataclass
class DataDir:
    """The tables of a data directory by file name. spk2utt is derived, and so not among them.

    `extra` names the tables that the user wants treated as Kaldi's own.
    """

    path: Path
    tables: dict[str, Table]
    extra: Collection[str] = ()

    @classmethod
    def read(
        cls, path: Path, extra: Collection[str] = (), report: ErrorHandler = refuse
    ) -> "DataDir":
        """Read the usual tables, and those named in `extra` that are there."""
        if not path.is_dir():
            raise InputError(f"{path}: no such data directory; run the stage that makes it")
        files = [*table_paths(path), *(path / name for name in extra if (path / name).is_file())]
        side = side_tables([file.name for file in files]) - {*extra}
        tables = {}
        for file in (file for file in files if file.name != "spk2utt"):
            may_be_notes = file.name in side and not _LANGUAGE_TEXT.fullmatch(file.name)
            try:
                tables[file.name] = read_table(file, refuse if may_be_notes else report)
            except (InputError, OSError) as error:
                if may_be_notes:
                    logger.info("%s is not a table, and is passed over", file)
                else:
                    report(error_message(error))
        return cls(path, tables, extra)

    def main_tables(self) -> dict[str, Table]:
        """Return all but the side tables."""
        side = side_tables(self.tables) - {*self.extra}
        return {name: table for name, table in self.tables.items() if name not in side}

    def write(self, path: Path) -> None:
        """Write the tables, and remove any that an earlier run left there.

        A side table that is there may have been made by hand, so it is backed up first.
        """
        present = {file.name: file for file in table_paths(path)}
        if side := [present[name] for name in sorted(side_tables(present))]:
            back_up(side)
        self.update(path)
        for name in present.keys() - self.tables.keys():
            present[name].unlink()

    def update(self, path: Path) -> None:
        """Write the tables, and leave any other file as it is."""
        for name, table in self.tables.items():
            write_table(path / name, table)
        write_table(path / "spk2utt", {key: " ".join(ids) for key, ids in self.speakers().items()})

    def speakers(self) -> dict[str, list[str]]:
        speakers: dict[str, list[str]] = {}
        for utterance, speaker in sorted(self.table("utt2spk").items()):
            speakers.setdefault(speaker, []).append(utterance)
        return speakers

    def frame_counts(self) -> dict[str, int]:
        """Read utt2num_frames or, since Kaldi need not write that, measure the features."""
        if "utt2num_frames" not in self.tables:
            return {key: len(read_matrix(place)) for key, place in self.table("feats.scp").items()}
        table = self.tables["utt2num_frames"]
        if bad := [key for key, count in table.items() if not count.isdecimal()]:
            raise InputError(
                f"{self.path / 'utt2num_frames'}: {first_few(bad)}: not a count; redo the features"
            )
        return {key: int(count) for key, count in table.items()}

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise InputError(f"{self.path / name}: no such file; run the stage that makes it")
        return self.tables[name]

    @property
    def utterances(self) -> list[str]:
        return sorted(self.table("utt2spk"))

    def index_of(self, name: str) -> Index:
        """Say what the ids of a table stand for."""
        if name.startswith("spk2"):
            return "speaker"
        by_recording = name == "wav.scp" or name.startswith("reco2")
        return "recording" if by_recording and "segments" in self.tables else "utterance"

    def segments(self, report: ErrorHandler = refuse) -> dict[str, Segment]:
        """Locate each utterance; without a `segments` file it is a whole recording."""
        if "segments" not in self.tables:
            return {key: Segment(key) for key in self.table("wav.scp")}
        segments = {}
        for key, line in self.tables["segments"].items():
            try:
                segments[key] = parse_segment(line)
            except ValueError as error:
                report(f"{self.path / 'segments'}: {key}: {error}")
        return segments

    def subset(self, utterances: Iterable[str]) -> "DataDir":
        """Keep these utterances, with their recordings and speakers."""
        kept = set(utterances)
        segments = self.segments() if "segments" in self.tables else {}
        ids: dict[Index, Collection[str]] = {
            "utterance": kept,
            "recording": {segments[key].recording for key in kept & segments.keys()},
            "speaker": {speaker for key, speaker in self.table("utt2spk").items() if key in kept},
        }
        tables = {}
        for name, table in self.tables.items():
            wanted = ids[self.index_of(name)]
            tables[name] = {key: value for key, value in table.items() if key in wanted}
        return DataDir(self.path, tables, self.extra)

    def gaps(self, segments: Mapping[str, Segment] | None = None) -> dict[str, list[str]]:
        """Return, for each main table, the utterances that the others have and it lacks."""
        names = [name for name in self.main_tables() if self.index_of(name) == "utterance"]
        names = [name for name in names if not name.startswith("reco2")]
        everything = set().union(*(self.tables[name] for name in names))
        lacking = {name: everything - self.tables[name].keys() for name in names}
        if "segments" in self.tables and "wav.scp" in self.tables:
            recordings = self.tables["wav.scp"]
            located = (self.segments() if segments is None else segments).items()
            lacking["wav.scp"] = {key for key, s in located if s.recording not in recordings}
        return {name: sorted(ids) for name, ids in lacking.items() if ids}

    def validate(self, ignore: Collection[str] = ()) -> None:
        """Refuse a directory that is empty, or whose tables do not list the same utterances."""
        if not self.utterances:
            raise InputError(f"{self.path / 'utt2spk'}: lists no utterances")
        if unassigned := [key for key, speaker in self.tables["utt2spk"].items() if not speaker]:
            raise InputError(f"{self.path / 'utt2spk'}: give a speaker for {first_few(unassigned)}")
        gaps = {name: ids for name, ids in self.gaps().items() if name not in ignore}
        if gaps:
            lines = [f"{self.path / name} lacks {first_few(ids)}" for name, ids in gaps.items()]
            raise InputError(
                f"{'; '.join(lines)}; add the lines, or drop those utterances with fix_data_dir.sh"
            )
