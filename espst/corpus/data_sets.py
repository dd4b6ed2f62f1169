"""Write a corpus as the data directories that a recipe reads."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from espst.audio.recordings import is_command
from espst.base.digests import digest_of
from espst.base.paths import portable, running_state
from espst.corpus.entries import TRAIN, VALID, Entry, set_names
from espst.kaldi.datadir import ORDER_TABLE, DataDir
from espst.kaldi.tables import Table
from espst.text.spelling import Spelling

_LONGEST_NAME = 80


class Side(NamedTuple):
    """How the transcripts or the translations are stored."""

    spelling: Spelling
    language: str

    @property
    def table(self) -> str:
        return f"text.{self.spelling.case}.{self.language}"


def write_sets(
    entries: Sequence[Entry], folder: Path, source: Side | None, target: Side | None
) -> None:
    if target:  # a translator cannot be validated on what has no translation
        entries = [entry for entry in entries if entry.translation or entry.split != VALID]
    recordings = _recordings(entries)
    ordered = sorted(entries, key=lambda entry: (entry.clip, entry.translation))
    ids = _distinct(entry.id or _name(entry, recordings[entry.audio]) for entry in ordered)
    lines = {entry: number for number, entry in enumerate(entries, 1)}
    for name in set_names(entries):
        own = {key: e for key, e in zip(ids, ordered, strict=True) if e.set_name == name}
        tables = _audio_tables(own, recordings)
        tables |= _text_tables(own, source, target)
        if name != TRAIN:
            in_order = sorted(own, key=lambda key: lines[own[key]])
            tables[ORDER_TABLE] = {key: str(number) for number, key in enumerate(in_order, 1)}
        DataDir(folder / name, tables).write(folder / name)


def write_text_only(
    entries: Sequence[Entry], folder: Path, source: Side | None, target: Side | None
) -> None:
    """An id is a digest of the texts, so that it lasts while other lines come and go."""
    own = {f"text-{digest_of([e.transcript, e.translation])[:12]}": e for e in entries}
    tables = _text_tables(own, source, target) | {"utt2spk": dict.fromkeys(own, "text")}
    DataDir(folder, tables).write(folder)


def write_untranscribed(entries: Sequence[Entry], folder: Path) -> None:
    recordings = _recordings(entries)
    ids = _distinct(f"{folder.name}-{_name(entry, recordings[entry.audio])}" for entry in entries)
    DataDir(folder, _audio_tables(dict(zip(ids, entries, strict=True)), recordings)).write(folder)


def _recordings(entries: Sequence[Entry]) -> dict[str, str]:
    """Give each value of wav.scp an id."""
    sources = sorted({entry.audio for entry in entries})
    return dict(zip(sources, _distinct(map(_stem, sources)), strict=True))


def _stem(source: str) -> str:
    return _slug("piped" if is_command(source) else Path(source).stem)


def usual_id(entry: Entry) -> str:
    """Return the id that it gets, unless another has a recording of the same name."""
    return entry.id or _name(entry, _stem(entry.audio))


def _text_tables(
    entries: Mapping[str, Entry], source: Side | None, target: Side | None
) -> dict[str, Table]:
    """The length filter goes by `text` alone, and so keeps what has either of the two texts."""
    tables = {
        side.table: {key: side.spelling(getattr(entry, name)) for key, entry in entries.items()}
        for name, side in (("translation", target), ("transcript", source))
        if side
    }
    first, *others = tables.values()
    lacking = [key for key, entry in entries.items() if entry.split == TRAIN and not first[key]]
    return tables | {"text": first | {key: own[key] for own in others for key in lacking}}


def _audio_tables(entries: Mapping[str, Entry], recordings: Mapping[str, str]) -> dict[str, Table]:
    def segment(entry: Entry) -> str:
        channel = f" {entry.channel}" if entry.channel >= 0 else ""
        return f"{recordings[entry.audio]} {entry.start} {entry.end or -1}{channel}"

    sources = {entry.audio for entry in entries.values()}
    return {
        "wav.scp": {recordings[audio]: _stored(audio) for audio in sources},
        "segments": {key: segment(entry) for key, entry in entries.items()},
        "utt2spk": {key: _slug(e.speaker or recordings[e.audio]) for key, e in entries.items()},
    }


def _stored(source: str) -> str:
    """In a recipe, the path to a recording of the same project is relative."""
    is_fixed = is_command(source) or not running_state()
    return source if is_fixed else str(portable(Path(source), Path()))


def read_set(folder: Path, language: str | None) -> list[Entry]:
    """Read a directory that `write_sets` wrote. `language` is that of the transcripts."""
    data = DataDir.read(folder)
    names = [name for name in data.tables if name.endswith(f".{language}")]
    transcripts = data.tables[names[0]] if names else {}
    return [
        Entry(
            where=f"{folder}: {key}",
            audio=data.table("wav.scp")[segment.recording],
            translation=data.table("text").get(key, ""),
            transcript=transcripts.get(key, ""),
            start=segment.start,
            end=segment.end,
            split=folder.name,
        )
        for key, segment in data.segments().items()
    ]


def _name(entry: Entry, recording: str) -> str:
    is_whole = not entry.start and entry.end is None
    return recording if is_whole else f"{recording}_{round(entry.start * 1000):08}"


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", text))[-_LONGEST_NAME:]


def _distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats, as in `name+2`."""
    seen, distinct = Counter[str](), dict[str, None]()
    for name in names:
        own = name
        while own in distinct:
            seen[name] += 1
            own = f"{name}+{seen[name] + 1}"
        distinct[own] = None
    return list(distinct)
