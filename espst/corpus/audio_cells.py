"""Find the recording that a table's cell names. The table may come from another computer."""

import functools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.errors import first_few
from espst.corpus.folders import folded

_FROM_A_ROOT = re.compile(r"[A-Za-z]:/|/")


class AudioFinder:
    """Finds files from the table's folder, and remembers which were not where their cells said."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listing = functools.cache(self._list)
        self._elsewhere: dict[str, Path] = {}

    def find(self, name: str) -> Path:
        """Raises ValueError unless there is exactly one file that the name can mean."""
        if not name:
            raise ValueError("its audio cell is empty; name the recording in every row")
        slashed = (unquote(name[5:]) if name.startswith("file:") else name).replace("\\", "/")
        for spelling in (name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))):
            if os.path.isfile(path := self._folder / os.path.expanduser(spelling)):  # noqa: PTH111, PTH113, which never raise
                return path
        spellings = (slashed + suffix for suffix in ("", *MEDIA_SUFFIXES))  # an id has none
        found = sorted(next(filter(None, ({*self._candidates(own)} for own in spellings)), ()))
        if found[1:]:
            raise ValueError(
                f"{name} may be {first_few(found, between=' or ')}; write the one meant"
            )
        if not found:
            raise ValueError(
                f"there is no file {self._folder / name}; give its path from the table's folder"
            )
        return self._elsewhere.setdefault(name, found[0])

    def remarks(self) -> Iterator[str]:
        if self._elsewhere:
            pairs = [f"{path} for {name}" for name, path in self._elsewhere.items()]
            yield f"{len(pairs)} recordings were found under other paths: {first_few(pairs, 2)}"

    def _candidates(self, slashed: str) -> Iterator[Path]:
        """Try any letter case, each ending of an absolute path, and a bare name one folder down."""
        parts = [part for part in slashed.split("/") if part not in ("", ".")]
        for start in range(len(parts)) if _FROM_A_ROOT.match(slashed) else [0]:
            yield from self._spelt(self._folder, parts[start:])
        if len(parts) == 1 and not any(self._spelt(self._folder, parts)):
            for folder in self._subfolders:
                yield from self._spelt(folder, parts)

    @functools.cached_property
    def _subfolders(self) -> list[Path]:
        listed = (path for paths in self._listing(self._folder).values() for path in paths)
        return [path for path in listed if not path.name.startswith(".") and path.is_dir()]

    def _spelt(self, folder: Path, parts: Sequence[str]) -> Iterator[Path]:
        if not parts:
            yield from filter(Path.is_file, [folder])
            return
        steps = (
            [folder / ".."] if parts[0] == ".." else self._listing(folder).get(folded(parts[0]), [])
        )
        for step in steps:
            yield from self._spelt(step, parts[1:])

    @staticmethod
    def _list(folder: Path) -> dict[str, list[Path]]:
        names: dict[str, list[Path]] = {}
        for path in folder.glob("*"):
            names.setdefault(folded(path.name), []).append(path)
        return names
