"""Join data directories, and divide one by language."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from espst.base.errors import InputError
from espst.kaldi.datadir import DataDir, side_tables
from espst.kaldi.tables import Table

logger = logging.getLogger(__name__)


def _with_neutral_tables(data: DataDir, names: set[str]) -> dict[str, Table]:
    """Add those tables of other directories whose absence here has a meaning."""
    neutral = {
        "utt2speed": dict.fromkeys(data.utterances, "1.0"),
        "utt2uniq": {key: key for key in data.utterances},
        "segments": {key: f"{key} 0 -1" for key in data.utterances},
    }
    return {name: table for name, table in neutral.items() if name in names} | data.tables


def combine(parts: Sequence[DataDir], path: Path) -> DataDir:
    """Join the tables that every part has. An id may be repeated only with the same value."""
    names = {name for part in parts for name in part.tables}
    filled = [_with_neutral_tables(part, names) for part in parts]
    tables: dict[str, Table] = {}
    for name in sorted(names):
        if lacking := [p.path for p, own in zip(parts, filled, strict=True) if name not in own]:
            logger.warning("%s has no %s, so %s gets none", lacking[0], name, path)
            continue
        joined = tables[name] = {}
        for part, own in zip(parts, filled, strict=True):
            for key, value in own[name].items():
                if joined.setdefault(key, value) != value:
                    raise InputError(
                        f"{part.path / name}: {key} is also in an earlier directory, with another "
                        "value; give the sets different ids"
                    )
    return DataDir(path, tables, parts[0].extra)


def by_language(data: DataDir, languages: Sequence[str]) -> Iterator[DataDir]:
    """Yield `DIR.LANG` for each language, in which `text.CASE.LANG` is `text.CASE`."""
    texts = {name for name in data.tables if name.partition(".")[0] == "text"}
    for language in languages:
        if not any(name.endswith(f".{language}") for name in texts):
            raise InputError(f"{data.path}: has no table such as text.tc.{language}; write one")
    for language in languages:
        suffix = f".{language}"
        own = {n.removesuffix(suffix): data.tables[n] for n in texts if n.endswith(suffix)}
        main = own.keys() - side_tables(own) or own
        own.setdefault("text", own.get("text.lc.rm") or own[min(main)])
        shared = {name: table for name, table in data.tables.items() if name not in texts}
        yield DataDir(Path(f"{data.path}{suffix}"), shared | own)
