"""List the files of a corpus's folder, and find the recording of an ELAN file or a TextGrid."""

import functools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from espst.annotations.elan import ElanFile
from espst.annotations.textgrid import TextGridFile
from espst.annotations.tiers import TierFile
from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.errors import InputError, first_few

TIER_SUFFIXES = ".eaf", ".textgrid"


def files_in(folder: Path) -> list[Path]:
    """Leave out hidden files, and the recipes that lie in the folder."""
    found = []
    for parent, folders, names in os.walk(folder):
        places = (Path(parent, name) for name in folders if not name.startswith("."))
        folders[:] = [own.name for own in places if not os.path.exists(own / "path.sh")]  # noqa: PTH110, which never raises
        found += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(found)


def with_suffix(files: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in suffixes]


def recordings_among(files: Iterable[Path]) -> dict[Path, Path]:
    """Return each by its path without the suffix. Of several formats, the best one counts."""
    media = with_suffix(files, MEDIA_SUFFIXES)
    media.sort(key=lambda path: -MEDIA_SUFFIXES.index(path.suffix.lower()))
    return dict(sorted({path.with_suffix(""): path for path in media}.items()))


def folded(name: str) -> str:
    """Names that differ only in this are the same on a Mac or on Windows."""
    return unicodedata.normalize("NFC", name).casefold()


class TierFileReader:
    """`others` are the files in which to look for a recording that is not where it should be."""

    def __init__(self, others: Iterable[Path] = ()) -> None:
        self._others = _by_stem(others)
        self._beside = functools.cache(lambda folder: _by_stem(folder.glob("*")))

    def read(self, path: Path) -> TierFile:
        if path.suffix.lower() == ".eaf":
            return ElanFile.read(path, functools.partial(self._find, path))
        return TextGridFile.read(path, self._find(path, ()))

    def _find(self, file: Path, given: Sequence[str]) -> Path | None:
        """Look near the file first, so that the copy of a project reads its own recordings.

        With no paths given, look for a recording of the file's own name.
        """
        paths = [Path(own.replace("\\", "/")) for own in given]
        for near in (file.parent / own for own in paths if not own.is_absolute()):
            if os.path.isfile(near) and near.suffix.lower() in MEDIA_SUFFIXES:  # noqa: PTH113, which never raises
                return Path(os.path.normpath(near))
        for listing in (self._beside(file.parent), self._others):
            for own in paths or [file]:
                if found := _only(listing.get(folded(own.stem), []), own, file):
                    return found
        return next((own for own in paths if own.is_absolute() and os.path.isfile(own)), None)  # noqa: PTH113


def _by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in with_suffix(files, MEDIA_SUFFIXES):
        found[folded(path.stem)].append(path)
    return found


def _only(candidates: Sequence[Path], wanted: Path, file: Path) -> Path | None:
    """A file of the very name comes first, and then one in a folder of the right name."""
    same = [own for own in candidates if folded(own.name) == folded(wanted.name)]
    found = [*recordings_among(same or candidates).values()]
    found = [own for own in found if own.parent.name == wanted.parent.name] or found
    if found[1:]:
        raise InputError(
            f"{file}: its recording may be {first_few(found, between=' or ')}; put the right one "
            "beside it"
        )
    return found[0] if found else None


def recording_of(file: TierFile) -> Path:
    if file.recording is None:
        named = f"under the name {first_few(file.media_names, between=' or ')}, or else "
        raise InputError(
            f"{file.path}: its recording is not to be found; put it beside the file, "
            f"{named * bool(file.media_names)}as {file.path.stem}.wav"
        )
    return file.recording
