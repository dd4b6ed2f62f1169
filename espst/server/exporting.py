"""Write a document in the formats that the page offers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from espst.annotations import tables
from espst.annotations.drafts import CorrectedSegment
from espst.annotations.formats import render
from espst.annotations.result import Result
from espst.base.errors import InputError
from espst.corpus.folders import TIER_SUFFIXES
from espst.server.importing import Uploaded
from espst.server.store import Document, Role, Row, Store

Format = Literal["eaf", "textgrid", "srt", "vtt", "tsv", "xlsx"]


def export(store: Store, document: Document, format: Format, subtitles: Role) -> bytes:
    """The file is for the folder of the user's own recording. `subtitles` says which text."""
    rows = store.rows(document)
    if format in tables.WRITERS:
        return _table(format, document, rows)
    has_translations = any(row.translation for row in rows)
    main: Role = "translation" if has_translations else "transcript"
    main = subtitles if format in ("srt", "vtt") else main
    has_both = main == "translation" and any(row.transcript for row in rows)
    segments = tuple(_segment(row, main, has_both) for row in rows)
    path, recording = store.annotations_of(document), Path("/", document.name)
    task = "translate" if main == "translation" else "transcribe"
    if format == path.suffix[1:] and path.suffix in TIER_SUFFIXES:
        original = Uploaded(recording).read(path)
        result = Result(None, document.seconds, segments, task, original)
        return render(
            format, [result], path.parent
        )  # in its own folder, its links stay as they are
    return render(format, [Result(str(recording), document.seconds, segments, task)], Path("/"))


def _segment(row: Row, main: Role, has_both: bool) -> CorrectedSegment:
    return CorrectedSegment(
        start=row.start,
        end=row.end,
        text=getattr(row, main),
        confidence=row.confidence,
        transcript=row.transcript if has_both else None,
        speaker=row.speaker or None,
        checked=row.checked,
    )


def _table(format: str, document: Document, rows: Sequence[Row]) -> bytes:
    """It is for training, so it leaves out the model's own drafts."""
    cells: list[tables.Row] = [
        {
            "audio": document.name,
            "start": row.start,
            "end": row.end,
            "speaker": row.speaker,
            **texts,
        }
        for row in rows
        if (texts := {str(role): getattr(row, role) for role in row.checked if getattr(row, role)})
    ]
    if not cells:
        raise InputError("no text is checked yet; correct or accept some segments first")
    used = [name for name in ("speaker", *get_args(Role)) if any(own.get(name) for own in cells)]
    return tables.WRITERS[format](cells, ["audio", "start", "end", *used])
