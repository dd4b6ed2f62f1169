"""Write files atomically."""

import filecmp
import itertools
import json
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from espst.base.background import enqueue_write
from espst.base.errors import InputError
from espst.base.paths import names_folder, previous
from espst.base.system import copy_group

_PARTIAL = ".partial"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9])(\..*)?", re.I)
_serial = itertools.count()

logger = logging.getLogger(__name__)


def is_stream(path: Path) -> bool:
    """Say whether this is a pipe or a device, or /dev/stdout even if that leads to a file."""
    stands_for_one = path.is_symlink() and path.absolute().parts[1] in ("dev", "proc")
    return stands_for_one or (path.exists() and not (path.is_file() or path.is_dir()))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which replaces it only if the block succeeds.

    A file that is replaced keeps its mode and its group.
    """
    if is_stream(path):
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}-{next(_serial)}{_PARTIAL}")

    def publish() -> None:
        with naming_errors(path, partial):
            # Windows syncs only a file that is open for writing, and renames only a closed one.
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            _copy_access(path, partial)
            partial.replace(path)

    try:
        with naming_errors(path, partial):
            if path.is_file():  # which may be private, even while it is being written
                partial.touch(0o600)
            yield partial
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    enqueue_write(publish, lambda: partial.unlink(missing_ok=True))


def _copy_access(old: Path, new: Path) -> None:
    """There may be no old file, and some file systems have neither modes nor groups."""
    with suppress(OSError):
        copy_group(old, new)
    with suppress(OSError):
        shutil.copymode(old, new)


@contextmanager
def naming_errors(path: Path, partial: Path | None = None) -> Iterator[None]:
    """Blame an error, such as a full disk, on the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def atomic_open(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing; it keeps its old content until the block succeeds."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


@contextmanager
def keeping_earlier(path: Path) -> Iterator[BinaryIO]:
    """As `atomic_open`, but other content that `path` held moves to `NAME.previous.N.SUFFIX`."""
    with atomic_path(path) as partial:
        with partial.open("wb") as file:
            yield file
        if partial != path and path.is_file():
            shutil.copymode(path, partial)
            if path.stat().st_size and not filecmp.cmp(path, partial, shallow=False):
                kept = path.rename(previous(path, path.suffix))
                logger.info("%s: the earlier file is kept as %s", path, kept)


def write_text(path: Path, text: str) -> None:
    with atomic_open(path) as file:
        file.write(text.encode("utf-8", "surrogateescape"))


def copy_file(source: Path, path: Path) -> None:
    with source.open("rb") as content, atomic_open(path) as file:
        shutil.copyfileobj(content, file)


def back_up(files: Sequence[Path]) -> Path:
    """Copy files of one folder into its `.backup`, or else `.backup/2` and so on; return which.

    No backup is ever replaced, and one that already holds the same bytes is not made again.
    """
    first = files[0].parent / ".backup"
    for number in itertools.count(1):
        folder = first if number == 1 else first / str(number)
        copies = {file: folder / file.name for file in files}
        if all(copy.is_file() and filecmp.cmp(file, copy, False) for file, copy in copies.items()):
            break
        if not any(copy.exists() for copy in copies.values()):
            for file, copy in copies.items():
                with atomic_path(copy) as partial:
                    partial.touch(0o600)
                    shutil.copyfile(file, partial)
                _copy_access(file, copy)
            break
    return folder


def to_json(content: object, *, sort_keys: bool = True) -> str:
    """Serialise in ESPnet1's layout: unescaped, indented by four."""
    return json.dumps(content, indent=4, ensure_ascii=False, sort_keys=sort_keys) + "\n"


def write_json(path: Path, content: object, *, sort_keys: bool = True) -> None:
    write_text(path, to_json(content, sort_keys=sort_keys))


def remove_partial_files(folder: Path) -> None:
    """Remove what a killed process was writing. The caller must own the folder."""
    for partial in folder.rglob(f".*{_PARTIAL}"):
        partial.unlink()


def output_file(given: str, name: str) -> Path:
    """Return the file that an `--output` means, which is `name` within it if it is a folder."""
    return Path(given, name) if names_folder(given) else Path(given)


def safe_file_name(text: str) -> str:
    """Turn any text, such as an utterance id, into one harmless path component."""
    name = "".join(c if c.isalnum() else quote(c, safe="") for c in text)
    if name.startswith(".") or _WINDOWS_DEVICE.fullmatch(name):
        name = f"%{ord(name[0]):X}{name[1:]}"
    return name.encode()[:200].decode(errors="ignore")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Refuse a folder with files. A block that fails leaves things as they were."""
    if (existed := folder.exists()) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is not empty, and would be overwritten; give a new folder")
    try:
        yield folder
    except BaseException:
        for written in list(folder.glob("*")) if existed else filter(Path.exists, [folder]):
            (shutil.rmtree if written.is_dir() else Path.unlink)(written)
        raise
