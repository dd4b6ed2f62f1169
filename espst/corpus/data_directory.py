"""A corpus as a Kaldi data directory."""

import os
import re
import shlex
from pathlib import Path

from espst.audio.recordings import is_command
from espst.base.errors import InputError
from espst.corpus.entries import UNMARKED, Corpus, Entry, Languages
from espst.kaldi.datadir import FEATURE_TABLES, DataDir
from espst.kaldi.tables import Table
from espst.text import moses
from espst.text.spelling import SOURCE_CASES

_TEXT = re.compile(r"text(?:\.(tc|lc|[lt]c\.rm))?(?:\.(?!(?:tc|lc|rm)$)([A-Za-z][\w-]*))?")
_SPACED_STOP = re.compile(r" [.,](?: |$)")
_OFFSET = re.compile(r":\d+$")


def read_directory(folder: Path, asked: Languages, translates: bool) -> Corpus:
    data = DataDir.read(folder)
    data.tables.setdefault("utt2spk", {key: key for key in data.segments()})
    texts = _texts(data)
    data.validate(ignore=[*FEATURE_TABLES, *(n for n in data.tables if n.startswith("text"))])
    languages = asked.among(texts, folder, translates)
    return Corpus(_entries(data, *(_plain(texts, mark) for mark in languages)), languages)


def _entries(data: DataDir, transcripts: Table, translations: Table) -> list[Entry]:
    folder = data.path
    sources = {key: located(source, folder) for key, source in data.table("wav.scp").items()}
    return [
        Entry(
            where=f"{folder}: {key}",
            audio=sources[segment.recording],
            translation=translations.get(key, ""),
            transcript=transcripts.get(key, ""),
            speaker=data.tables["utt2spk"][key],
            start=segment.start,
            end=segment.end,
            channel=segment.channel,
            id=key,
        )
        for key, segment in data.segments().items()
    ]


def plain_text(data: DataDir, language: str) -> Table:
    """Return a language's text as people write it, or nothing if the directory has none."""
    has_it = any((match := _TEXT.fullmatch(name)) and match[2] == language for name in data.tables)
    return _plain(_texts(data), language) if has_it else {}


def _texts(data: DataDir) -> dict[str, Table]:
    """Return each language's text, in the casing that keeps the most."""
    named = [match for name in data.tables if (match := _TEXT.fullmatch(name))]
    named.sort(key=lambda match: -SOURCE_CASES.index(match[1]) if match[1] else 1)
    texts = {match[2] or UNMARKED: data.tables[match[0]] for match in named}
    if not texts:
        raise InputError(f"{data.path}: has no `text`; write the translations into it")
    marked = [data.tables[match[0]] for match in named if match[2]]
    lines = texts.get(UNMARKED, {}).items()
    if marked and all(any(own.get(key) == text for own in marked) for key, text in lines):
        texts.pop(UNMARKED, None)  # recipes copy a language's there
    return texts


def _plain(texts: dict[str, Table], mark: str | None) -> Table:
    table = {} if mark is None else texts[mark]
    signs = sum(bool(moses.escapes_in(t) or _SPACED_STOP.search(t)) for t in table.values())
    if 10 * signs <= len(table):
        return table
    return {key: moses.detokenise(text, mark or "en") for key, text in table.items()}


def located(source: str, folder: Path) -> str:
    """Paths count from the recipe that made the directory, which is usually above it."""
    folder = folder.absolute()
    if is_command(source):
        recipe = folder.parents[1] if folder.parent.name == "data" else folder
        return f"cd {shlex.quote(str(recipe))} && {source}"
    places = (folder, *folder.parents)
    found = (p for p in places if os.path.isfile(p / _OFFSET.sub("", source)))  # noqa: PTH113
    return str(next(found, folder) / source)
