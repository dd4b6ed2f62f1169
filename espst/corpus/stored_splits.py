"""Keep each utterance in its split while the corpus is edited, so that scores stay comparable."""

import json
import logging
import math
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.digests import digest_of
from espst.base.errors import InputError, first_few
from espst.base.formats import check_version
from espst.base.json_stream import read_json
from espst.base.paths import relative
from espst.base.writing import write_text
from espst.corpus.entries import SPLITS, TRAIN, UNPACKED, Entry
from espst.corpus.splits import is_word_list, with_splits, wording

logger = logging.getLogger(__name__)

FORMAT = 1


class Row(NamedTuple):
    """What is stored of an utterance. Its texts are digests of their wording, or empty.

    Attributes:
        recording: its path from the corpus, or the utterance's id if it has one.
        end: infinite at the recording's end.
        is_exempt: it was given to training when the splits were first stored, so it stays there.
    """

    split: str
    recording: str
    start: float
    end: float
    translation: str
    transcript: str
    is_exempt: bool = False

    @classmethod
    def of(cls, entry: Entry, corpus: Path) -> "Row":
        folder = corpus if corpus.is_dir() else corpus.parent
        is_unpacked = (audio := Path(entry.audio)).parent.parent.name == UNPACKED
        recording = entry.id or (audio.name if is_unpacked else relative(entry.audio, folder))
        words = (wording(text).split() for text in (entry.translation, entry.transcript))
        translation, transcript = (digest_of(own) if own else "" for own in words)
        times = entry.start, entry.end or math.inf
        return cls(entry.split, recording, *times, translation, transcript)

    def overlaps(self, other: "Row") -> bool:
        """Say whether over half of the shorter of two clips of a recording lies in the other."""
        shared = min(self.end, other.end) - max(self.start, other.start)
        shorter = min(self.end - self.start, other.end - other.start)
        return math.isinf(shared) or shared > shorter / 2


def splits_file(data: Path) -> Path:
    """It lies beside the folder of data directories, which people delete to start again."""
    return Path(f"{os.path.normpath(data)}.splits.json")


def read_rows(path: Path) -> list[Row]:
    try:
        rows = [Row(*row) for row in upgrade(read_json(path), path)]
        rows = [
            row._replace(start=float(row.start), end=float(row.end or math.inf)) for row in rows
        ]
    except (KeyError, TypeError, ValueError, AttributeError):
        rows = []
    if not rows or any(row.split not in SPLITS for row in rows):
        raise InputError(f"{path}: is damaged; restore it, or remove it to use the splits in data/")
    return rows


def upgrade(content: Any, path: Path) -> Any:
    """Return the rows of a file of any format version."""
    check_version(content["format"], FORMAT, path)
    return content["rows"]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Give each a line, so that version control shows what changed."""
    finite = ([None if value == math.inf else value for value in row] for row in sorted(rows))
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in finite)
    write_text(path, f'{{"format": {FORMAT}, "rows": [\n{lines}\n]}}\n')


def first_rows(entries: Sequence[Entry], corpus: Path) -> list[Row]:
    """Take the splits of a recipe that stored none as they are, so that its model stays valid."""
    rows = [Row.of(entry, corpus) for entry in entries]
    leaks = _leaks(rows, by_text=True)
    return [row._replace(is_exempt=leaks(row)) for row in rows]


def keep_splits(
    entries: Sequence[Entry], stored: Sequence[Row], corpus: Path
) -> tuple[list[Entry], list[Row]]:
    """Return the entries to use, with their splits, and the rows to store.

    A split that the corpus gives comes first. A new entry goes to training, unless that would
    leak. The rows of entries that have gone are kept, in case they come back.
    """
    known = _matched([Row.of(entry, corpus) for entry in entries], stored)
    pairs = zip(entries, known, strict=True)
    marked = [
        replace(entry, split=entry.split or (old.split if old else "")) for entry, old in pairs
    ]
    divided = with_splits(marked, corpus)
    # The user's own first split stands, even where it overlaps: the scores then say by how much.
    exempt = [
        old.is_exempt if old else e.split == TRAIN and not stored
        for e, old in zip(entries, known, strict=True)
    ]
    rows = [
        Row.of(e, corpus)._replace(is_exempt=own) for e, own in zip(divided, exempt, strict=True)
    ]
    leaks = _leaks(rows, by_text=not is_word_list(entries))
    left_out = {e: None for e, row in zip(divided, rows, strict=True) if leaks(row) > row.is_exempt}
    if left_out:
        logger.warning(
            "%d utterances share their sound or text with valid or test, and are left out of "
            "training: %s",
            *(len(left_out), first_few([entry.where for entry in left_out], 3)),
        )
    return [e for e in divided if e not in left_out], [*rows, *(set(stored) - set(known))]


def _matched(rows: Sequence[Row], stored: Sequence[Row]) -> list[Row | None]:
    """Find what each row was before any edit, by the surest sign first."""
    signs: list[Callable[[Row], Hashable]] = [
        lambda row: (row.recording, row.start, row.end, row.translation),
        lambda row: (row.recording, row.start, row.end),
        lambda row: row.recording,  # where the times were corrected, or a row was cut in two
        lambda row: (Path(row.recording).name, row.start, row.translation),
        lambda row: (row.translation, row.transcript),
        lambda row: (Path(row.recording).name, row.start, row.end),
    ]
    known: list[Row | None] = [None] * len(rows)
    for sign in signs:
        free = _grouped(sorted(set(stored) - set(known), key=_held_out_first), sign)
        for index, row in enumerate(rows):
            if known[index] is None and (candidates := free.get(sign(row))):
                is_by_time = sign is signs[2]
                overlapping = (old for old in candidates if old.overlaps(row))
                known[index] = next(overlapping, None) if is_by_time else candidates.pop(0)
    return known


def _held_out_first(row: Row) -> tuple[bool, Row]:
    return row.split == TRAIN, row


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> dict[Hashable, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _leaks(rows: Sequence[Row], by_text: bool) -> Callable[[Row], bool]:
    """Return what says whether a training row has the sound, or the text, of a held-out one."""
    held = [row for row in rows if row.split != TRAIN]
    clips = _grouped(held, lambda row: row.recording)
    translations, transcripts = (
        {r.translation for r in held} - {""},
        {r.transcript for r in held} - {""},
    )

    def leaks(row: Row) -> bool:
        is_said = by_text and (row.translation in translations or row.transcript in transcripts)
        return row.split == TRAIN and (is_said or any(map(row.overlaps, clips[row.recording])))

    return leaks
