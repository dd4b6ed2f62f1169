"""The formats that results are written in."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from espst.annotations import subtitles, tables
from espst.annotations.alignment import alignment_tiers
from espst.annotations.drafts import draft_tiers
from espst.annotations.elan import ElanFile
from espst.annotations.result import Result
from espst.annotations.segments import Word
from espst.annotations.textgrid import TextGridFile
from espst.annotations.tiers import TierFile
from espst.base.paths import portable
from espst.base.writing import to_json

SUFFIXES = {
    "text": ".txt",
    "json": ".json",
    **{name: f".{name}" for name in (*subtitles.WRITERS, "eaf")},
    "textgrid": ".TextGrid",
    **{name: f".{name}" for name in tables.WRITERS},
}
ONE_RECORDING = (*subtitles.WRITERS, "eaf", "textgrid")  # a file of these holds no more
STREAMED = ("text", *ONE_RECORDING)  # the others are written after the last result

_TEXTS = "transcript", "translation", "nearest"
_COLUMNS = "audio", "start", "end", "speaker", *_TEXTS, "confidence", "words"


def render(format: str, results: Sequence[Result], folder: Path, named: bool = False) -> bytes:
    """Return the content of a file in `folder`. If `named`, text has the recordings' names."""
    if format in tables.WRITERS:
        rows = [row for result in results for row in _rows(result, folder)]
        used = [name for name in _COLUMNS if any(row.get(name) is not None for row in rows)]
        return tables.WRITERS[format](rows, used or [own for own in _COLUMNS if own != "nearest"])
    if format == "json":
        text = to_json(list(map(_fields, results)), sort_keys=False)
    elif format == "text":
        text = "".join(_lines(result, named) for result in results)
    elif format in subtitles.WRITERS:
        text = "".join(subtitles.render(format, own.segments, own.duration) for own in results)
    else:
        text = "".join(_with_tiers(format, result, folder) for result in results)
    return text.encode("utf-8", "surrogateescape")


def _fields(result: Result) -> dict[str, object]:
    own = {"path": result.path, "text": result.text, "duration": result.duration}
    if result.task == "align":
        return own | {"lines": list(map(asdict, result.lines))}
    return own | {"segments": list(map(asdict, result.segments))}


def _lines(result: Result, named: bool) -> str:
    if result.task == "align":
        rows = ((own.start, own.end, f"{own.score:.2f}", own.text) for own in result.lines)
        return "".join("\t".join("-" if c is None else str(c) for c in r) + "\n" for r in rows)
    name = " ".join(str(result.path).replace("\t", " ").splitlines()) + "\t"
    return "".join(f"{name * named}{segment.text}\n" for segment in result.segments)


def _rows(result: Result, folder: Path) -> Iterator[tables.Row]:
    audio = result.path and portable(Path(result.path), folder).as_posix()
    for line in result.lines:  # one with no times must not pass for a whole recording
        timed = {"audio": audio, "start": line.start, "end": line.end} if line.segment() else {}
        yield timed | {
            "transcript": line.text,
            "confidence": line.score,
            "words": _cell(line.words),
        }
    for own in () if result.task == "align" else result.segments:
        texts = {"transcript": own.transcript, "translation": own.text, "nearest": own.nearest}
        texts = texts if result.task == "translate" else {"transcript": own.text}
        yield {"audio": audio, "start": own.start, "end": own.end, "speaker": own.speaker} | {
            **texts,
            "confidence": own.confidence,
            "words": _cell(own.words),
        }


def _cell(words: Sequence[Word]) -> str | None:
    return " ".join(f"{own.text} [{own.start:.2f} {own.end:.2f}]" for own in words) or None


def _with_tiers(format: str, result: Result, folder: Path) -> str:
    """Add to the file that gave the segments, if that is of this format."""
    recording = Path(result.path) if result.path else None
    file: TierFile = (
        ElanFile.empty(recording)
        if format == "eaf"
        else TextGridFile.empty(recording, result.duration)
    )
    file = (
        result.annotations
        if result.annotations and isinstance(result.annotations, type(file))
        else file
    )
    if result.task == "align":
        return file.with_tiers(alignment_tiers(result.lines, result.duration), folder)
    return file.with_tiers(draft_tiers(result.segments, result.task, file.tiers), folder)
