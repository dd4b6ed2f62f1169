"""Take segments, and any texts that they have, from the file that came with a recording."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from espst.annotations.elan import ElanFile
from espst.annotations.subtitle_reading import read_subtitles
from espst.annotations.textgrid import TextGridFile
from espst.annotations.tiers import Annotation, TierFile, Timeline
from espst.base.errors import InputError, refuse
from espst.corpus.folders import TIER_SUFFIXES, TierFileReader, folded
from espst.corpus.options import ReadingOptions
from espst.corpus.tiered import read_tier_files
from espst.server.store import Role, Row
from espst.text.normalise import normalise
from espst.translate.clips import GivenSegment, checked
from espst.translate.speech_model import given_segments

SUFFIXES = (*TIER_SUFFIXES, ".srt", ".vtt")


class Uploaded(TierFileReader):
    """Reads a file as that of the `recording`, and never looks at the paths that it names."""

    def __init__(self, recording: Path) -> None:
        self._recording = recording

    def read(self, path: Path) -> TierFile:
        if path.suffix == ".eaf":
            return ElanFile.read(path, self._match)
        return TextGridFile.read(path, self._recording)

    def _match(self, given: Sequence[str]) -> Path | None:
        """Each of an ELAN file's recordings has its own origin of time."""
        names = {folded(PureWindowsPath(own).name) for own in given}
        return self._recording if folded(self._recording.name) in names or not given else None


def read_rows(
    path: Path, recording: str, seconds: float, tiers: ReadingOptions, subtitles: Role
) -> list[Row]:
    """`subtitles` says which text those are."""
    if path.suffix in TIER_SUFFIXES:
        found = [*_on_tiers(path, Uploaded(Path("/", recording)), tiers)]
    else:
        found = [
            (GivenSegment(start, end, speaker, f"{path}:{line}"), {subtitles: text})
            for line, start, end, text, speaker in read_subtitles(path)
        ]
    rows = []
    for given, texts in found:
        start, end, speaker, _ = checked(given, recording, seconds)
        if (end := min(end or 0, seconds)) > start:
            texts = {role: normalise(own) for role, own in texts.items() if own.strip()}
            fields = {"start": start, "end": end, "speaker": speaker, "checked": [*texts]}
            rows.append(Row.model_validate({**fields, **texts, "pending": (start, end)}))
    return rows


def _on_tiers(
    path: Path, reader: Uploaded, tiers: ReadingOptions
) -> Iterator[tuple[GivenSegment, dict[Role, str]]]:
    """Yield the utterances that have text, and then the segments that lie apart from them."""
    entries = read_tier_files([path], path.parent, reader, tiers, refuse)
    for own in entries:
        given = GivenSegment(own.start, own.end, own.speaker, own.where)
        yield given, {"transcript": own.transcript, "translation": own.translation}
    taken = Timeline(Annotation(own.start, own.end or 0, own.speaker) for own in entries)
    try:
        segments = given_segments(reader.read(path), tiers.transcript_tier) or []
    except InputError:
        if not entries:
            raise
        return
    for given in segments:
        rivals = taken.same_speech(Annotation(given.start, given.end or 0, ""))
        if not any(own.text in ("", given.speaker) or not given.speaker for own in rivals):
            yield given, {}
