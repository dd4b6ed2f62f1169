"""Write a tar archive, and open one that may have come from anyone."""

import errno
import filecmp
import gzip
import logging
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from espst.base.errors import InputError
from espst.base.paths import previous
from espst.base.writing import atomic_path

logger = logging.getLogger(__name__)

MAX_MEMBERS, MAX_BYTES = 10_000, 50_000_000_000


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(262)
    return start[:2] == b"\x1f\x8b" or start[257:] == b"ustar"


def write_archive(path: Path, members: Mapping[str, Path], keep_earlier: bool = False) -> None:
    """Store files under the given names, with no owner or time, so that equal packs are equal."""
    with atomic_path(path) as partial:
        with (
            partial.open("wb") as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0) as zipped,  # weights hardly compress
            tarfile.open(fileobj=zipped, mode="w") as archive,
        ):
            for name, source in members.items():
                entry = tarfile.TarInfo(name)
                entry.size = source.stat().st_size
                with source.open("rb") as content:
                    archive.addfile(entry, content)
        if keep_earlier and path.is_file() and not filecmp.cmp(path, partial, shallow=False):
            logger.info("the earlier pack is now %s", path.rename(previous(path, path.suffix)))


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield a temporary folder with the archive's files. Errors name them by the archive."""
    with tempfile.TemporaryDirectory(prefix="espst-") as folder:
        try:
            _extract(path, Path(folder))
            yield Path(folder)
        except InputError as error:
            message = (
                str(error).replace(f"{folder}{os.sep}", f"{path}: ").replace(folder, str(path))
            )
            raise InputError(message) from None


def _extract(path: Path, folder: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            for count, member in enumerate(archive, 1):
                if count > MAX_MEMBERS or member.offset_data + member.size > MAX_BYTES:
                    raise InputError(f"{path}: is too large to be a model; give a packed one")
                _copy(archive, member, folder, path)
            assert archive.fileobj is not None
            while archive.fileobj.read(1 << 20):  # gzip's checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError, FileExistsError):
        raise InputError(f"{path}: is damaged or cut short; copy or pack it again") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"{path}: there is no room to unpack it in {folder.parent}; free some, or set TMPDIR"
        ) from None


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, path: Path) -> None:
    name = PurePosixPath(member.name)
    plain = (member.isfile() and not member.issparse()) or member.isdir() or member.islnk()
    on_windows = PureWindowsPath(member.name)  # which also knows drives and backslashes
    if on_windows.anchor or ".." in on_windows.parts or not plain:
        raise InputError(
            f"{path}: holds {member.name!r}, which is not a plain file inside it; "
            "pack the model again"
        )
    # A hard link, which tar makes of a file that was listed twice, is read from the archive.
    if source := archive.extractfile(member):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)
