"""Make the absolute paths in a recipe's tables and JSON relative, so that its folder can move."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from espst.base.paths import portable
from espst.base.writing import atomic_open

_PLACE = re.compile(rb"^(\S+\s+)(/.*[^|\s])(\s*)$")


def make_relative(tables: Iterable[Path], recipe: Path) -> None:
    """Rewrite the paths that lie in the project of `recipe`, which is where the folder was then."""
    folders: dict[Path, Path] = {}

    def relative(place: re.Match[bytes]) -> bytes:
        path = Path(os.fsdecode(place[2]))
        if path.parent not in folders:
            moved = portable(path, recipe).parent
            folders[path.parent] = (
                moved if moved.is_dir() and not moved.is_absolute() else path.parent
            )
        return place[1] + os.fsencode(folders[path.parent] / path.name) + place[3]

    for table in tables:
        _rewrite(table, lambda line: _PLACE.sub(relative, line))


def make_features_relative(jsons: Iterable[Path], recipe: Path) -> None:
    start = json.dumps({"feat": f"{recipe}/"}, ensure_ascii=False)[1:-2].encode()
    for path in jsons:
        _rewrite(path, lambda line: line.replace(start, b'"feat": "'))


def _rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    with path.open("rb") as lines:
        if any(change(line) != line for line in lines):
            lines.seek(0)
            with atomic_open(path) as file:
                file.writelines(map(change, lines))


def former_place(dumps: Iterable[Path]) -> Path:
    """Return where the recipe's folder was when it wrote these feats.scp with absolute paths."""
    for table in dumps:
        with table.open("rb") as lines:
            if place := _PLACE.match(lines.readline()):
                folder = Path(os.fsdecode(place[2])).parent
                for own in (table.parent.parts, ("fbank",)):
                    if folder.parts[-len(own) :] == own:
                        return folder.parents[len(own) - 1]
    return Path.cwd()
