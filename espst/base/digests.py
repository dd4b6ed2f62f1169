"""Digests of files, folders and values. A running recipe caches those of its files."""

import functools
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from espst.base.paths import running_state
from espst.base.writing import write_text

MISSING = ""

_LENGTH = 16
_MOST_FOLDER_BYTES = 2_000_000_000
_TICK = 2e9  # ns; a file this young might change again and keep its time

_Cache = dict[str, list[object]]


def digest_of(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def digests(paths: Iterable[Path]) -> dict[Path, str]:
    """Identify each file or folder by its content, or give MISSING."""
    file = (state := running_state()) and state.with_name("digests.json")
    cache: _Cache = _read_cache(file) if file else {}
    before = dict(cache)
    found = {path: _digest(path, cache) for path in dict.fromkeys(paths)}
    if file and cache != before:
        write_text(file, json.dumps(cache))
    return found


def digest(path: Path) -> str:
    return digests([path])[path]


@functools.cache
def _read_cache(file: Path) -> _Cache:
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}


def _digest(path: Path, cache: _Cache) -> str:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return _folder_digest(path, cache)
        return _file_digest(str(path), status, cache) if stat.S_ISREG(status.st_mode) else MISSING
    except (OSError, ValueError):  # whatever reads the file will say what is wrong
        return MISSING


def _file_digest(path: str, status: os.stat_result, cache: _Cache) -> str:
    version: list[object] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    if (known := cache.get(path, []))[:-1] == version:
        return str(known[-1])
    with Path(path).open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
    if time.time_ns() - status.st_ctime_ns > _TICK:
        cache[path] = [*version, found]
    return found


def _folder_digest(folder: Path, cache: _Cache) -> str:
    """A large corpus counts by its files' sizes and times, as a recipe may read little of it."""
    files = dict(_files_in(str(folder), set()))
    is_large = sum(status.st_size for status in files.values()) > _MOST_FOLDER_BYTES
    versions = {
        path.removeprefix(str(folder)): (
            (own.st_size, int(own.st_mtime)) if is_large else _file_digest(path, own, cache)
        )
        for path, own in files.items()
    }
    return digest_of(versions)


def _files_in(folder: str, seen: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Follow links, but leave out hidden files and any recipe that was made inside the folder."""
    seen.add(os.path.realpath(folder))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith((".", "__pycache__")) or not os.access(entry, os.R_OK):
            continue
        if entry.is_file():
            yield entry.path, entry.stat()
        elif entry.is_dir() and not Path(entry, "path.sh").exists():
            yield from () if os.path.realpath(entry) in seen else _files_in(entry.path, seen)
