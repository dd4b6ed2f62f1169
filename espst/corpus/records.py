"""Make entries of a manifest's records, whichever toolkit's names their fields have."""

import functools
import hashlib
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from espst.base.errors import ErrorHandler, InputError, first_few
from espst.base.writing import atomic_open, safe_file_name
from espst.corpus.audio_cells import AudioFinder
from espst.corpus.entries import Corpus, Entry, Languages, audio_source, split_named
from espst.corpus.headings import chosen_columns, column_of
from espst.corpus.lhotse_cuts import Command, supervised_clips
from espst.corpus.manifests import covost_languages, read_records
from espst.corpus.options import TableOptions
from espst.corpus.shipped import rate_and_seconds, with_their_splits, with_times
from espst.text.languages import base_language

# Beside the headings that a table may have. A lone `text` is a transcript, unless the record or the
# user names a language to translate into.
_FIELDS = {
    **dict.fromkeys(("answer", "translated_text"), "translation"),
    **dict.fromkeys(("text", "sentence"), "text"),
    **dict.fromkeys(("src_lang", "source_lang"), "source_language"),
    **dict.fromkeys(("tgt_lang", "target_lang"), "target_language"),
    **{name: name for name in ("offset", "duration", "channel")},
    "client_id": "speaker",
}
_TIMES = "start", "end", "offset", "duration"
_SLICE = re.compile(r"(?P<file>.+):(?P<offset>\d+):(?P<length>\d+)")
_FEATURES = "it holds features, not sound; prepare the corpus with --use-audio-input"


class RecordReader:
    """`unpacked` is the folder for audio that is inside a parquet or ZIP file."""

    def __init__(
        self, table: TableOptions, asked: Languages, unpacked: Path, report: ErrorHandler
    ) -> None:
        self._chosen, self._asked = chosen_columns(table.columns), asked
        self._unpacked, self._report = unpacked, report
        self._finder = functools.cache(AudioFinder)
        self._meaning = functools.cache(self._meaning_of)
        self._pairs: set[Languages] = set()

    def read(self, corpus: Path, manifests: Sequence[Path]) -> Corpus:
        """One manifest by itself is a whole corpus, whatever its name."""
        files = with_their_splits(corpus, manifests) if corpus.is_dir() else {corpus: {}}
        entries = [entry for path, split in files.items() for entry in self._entries(path, split)]
        if len(self._pairs) > 1:
            pairs = first_few(sorted(f"{source} to {target}" for source, target in self._pairs))
            raise InputError(f"{corpus}: translates {pairs}; choose by --src-lang and --tgt-lang")
        languages = next(iter(self._pairs), covost_languages(manifests[0]))
        return Corpus(_joined(entries), languages)

    def _entries(self, path: Path, split: Mapping[str, str]) -> Iterator[Entry]:
        for where, record in read_records(path):
            try:
                is_cut = "supervisions" in record or "tracks" in record
                for own in supervised_clips(record) if is_cut else [record]:
                    if entry := self._entry(self._named(own), path, where):
                        yield replace(entry, **split) if split.get("split") else entry  # type: ignore[arg-type]
            except ValueError as error:
                self._report(f"{where}: {error}")
            except (KeyError, TypeError, AttributeError, IndexError):
                self._report(f"{where}: a field is missing or of the wrong type; write it again")

    def _meaning_of(self, heading: str) -> tuple[int, str, float]:
        """Return its rank among the fields for one name, that name, and the unit of a time."""
        column = column_of(heading, self._chosen)
        name = column.name or _FIELDS.get(heading, "")
        return column.rank if column.name else -1, name, column.unit

    def _named(self, record: Mapping[str, Any]) -> dict[str, Any]:
        fields = {}
        for heading in sorted(record, key=self._meaning):
            _, name, unit = self._meaning(heading)
            value = record[heading] or 0 if name == "offset" else record[heading]
            if value not in (None, "") or name == "translation":
                fields[name] = _number(value, heading) * unit if name in _TIMES else value
        if "audio" not in fields or not fields.keys() & {"translation", "transcript", "text"}:
            lacking = "translation" if "audio" in fields else "audio"
            if lacking == "audio" or not any(self._meaning(own)[1] == "text" for own in record):
                raise ValueError(
                    f"has no {lacking}, only {first_few(list(record), 12)}; "
                    f"name its field by --columns {lacking}=NAME"
                )
        return fields

    def _entry(self, fields: Mapping[str, Any], manifest: Path, where: str) -> Entry | None:
        """Return None for a record of other languages than those asked for."""
        pair = Languages(fields.get("source_language"), fields.get("target_language"))
        is_transcript = bool(pair.source) and pair.source == pair.target
        if not all(map(_agrees, self._asked[: 2 - is_transcript], pair)):
            return None
        if pair.target and not is_transcript:
            self._pairs.add(pair)
        text = str(fields.get("text", ""))
        is_translated = "transcript" in fields or pair.target or self._asked.target
        translation = text if is_translated and "translation" not in fields else ""
        transcript = str(fields.get("transcript", "" if translation else text))
        if "translation" in fields:
            translation = self._translation(fields["translation"])
        if is_transcript:  # NeMo has a record for each task
            translation, transcript = "", translation or transcript
        audio, start, duration = self._clip(fields, manifest)
        entry = Entry(
            where=where,
            audio=audio,
            translation=translation,
            transcript=transcript,
            speaker=str(fields.get("speaker", "")),
            channel=int(fields.get("channel", -1))
            if isinstance(fields.get("channel"), int)
            else -1,
            split=split_named(str(fields.get("split", ""))),
        )
        return with_times(entry, start, duration)

    def _translation(self, value: object) -> str:
        """Some corpora map each language to its translation."""
        if not isinstance(value, Mapping):
            return "" if value is None else str(value)
        own = [code for code in value if _agrees(self._asked.target, code)]
        if len(own) != 1:
            raise InputError(f"the translations are in {first_few(value)}; choose by --tgt-lang")
        self._pairs.add(Languages(self._asked.source, own[0]))
        return str(value[own[0]] or "")

    def _clip(self, fields: Mapping[str, Any], manifest: Path) -> tuple[str, float, float | None]:
        """Return the recording, and the start and duration. A duration alone describes the file."""
        audio, start, duration = fields["audio"], fields.get("start", 0.0), None
        if "end" in fields:
            duration = fields["end"] - start
        elif "offset" in fields:
            start, duration = fields["offset"], fields.get("duration")
        if isinstance(audio, Command):
            return f"{audio.text.strip().rstrip('|')} |", start, duration
        if isinstance(audio, Mapping) and audio.get("bytes"):
            return self._unpack(audio["bytes"], audio.get("path") or ""), start, duration
        name = str(audio["path"] if isinstance(audio, Mapping) else audio)
        if part := _SLICE.fullmatch(name):
            return self._slice(
                self._find(part["file"], manifest), int(part["offset"]), int(part["length"])
            )
        return audio_source(self._find(name, manifest)), start, duration

    def _find(self, name: str, manifest: Path) -> Path:
        """Paths count from the manifest, or from a folder above it where the toolkit was run."""
        if name.endswith(".npy"):
            raise InputError(f"{manifest}: {_FEATURES}")
        above = (folder / name for folder in (manifest.parent, *manifest.absolute().parents[1:3]))
        found = next((path for path in above if os.path.isfile(path)), None)  # noqa: PTH113, which never raises
        return Path(os.path.abspath(found)) if found else self._finder(manifest.parent).find(name)  # noqa: PTH100

    def _slice(self, file: Path, offset: int, length: int) -> tuple[str, float, float | None]:
        """fairseq counts samples in a recording, and bytes in an uncompressed ZIP file."""
        if file.suffix != ".zip":
            if not (header := rate_and_seconds(str(file))):
                raise ValueError(f"{file} is damaged, or not audio in a known format")
            return audio_source(file), offset / header[0], length / header[0]
        name, content = _zip_member(file, offset, length)
        if content.startswith(b"\x93NUMPY"):
            raise InputError(f"{file}: {_FEATURES}")
        return self._unpack(content, name), 0.0, None

    def _unpack(self, content: bytes, name: str) -> str:
        """A recording keeps its name, in a folder by its content, since names may recur."""
        digest = hashlib.sha256(content).hexdigest()[:16]
        own = safe_file_name(re.split(r"[/\\]", name)[-1].lstrip(".") or digest)
        if not (path := self._unpacked / digest / own).is_file():
            with atomic_open(path) as file:
                file.write(content)
        return audio_source(path)


@functools.lru_cache(4)
def _zip_names(file: Path) -> dict[int, str]:
    """Return the members' names by where their content starts, after a header of 30 bytes."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        raise InputError(f"{file}: is damaged; copy it again") from None
    return {own.header_offset + 30 + len(own.filename): own.filename for own in members}


def _zip_member(file: Path, offset: int, length: int) -> tuple[str, bytes]:
    if offset + length > file.stat().st_size:
        raise ValueError(f"{file} ends before this clip does; copy it again")
    with file.open("rb") as archive:
        archive.seek(offset)
        return _zip_names(file).get(offset, ""), archive.read(length)


def _number(value: Any, heading: str) -> float:
    try:
        return float(value)
    except ValueError:
        raise ValueError(f"its {heading} {value!r} is no time; write seconds") from None


def _agrees(asked: str | None, own: str | None) -> bool:
    return not (asked and own) or base_language(asked) == base_language(own)


def _joined(entries: Sequence[Entry]) -> list[Entry]:
    """Give each translation the transcript that another record has for its clip."""
    transcripts = {entry.clip: entry.transcript for entry in entries if entry.transcript}
    translated = {entry.clip for entry in entries if entry.translation}
    return [
        replace(entry, transcript=entry.transcript or transcripts.get(entry.clip, ""))
        for entry in entries
        if entry.translation or entry.clip not in translated
    ]
