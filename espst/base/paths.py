"""Paths that stay right when a recipe's folder is moved or copied."""

import functools
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

# run.sh sets this to a path in STATE, at which the names of that invocation's own files start.
RUNNING_RECIPE = "ESPST_RUN"
STATE = Path("exp/.stages")


def running_state() -> Path | None:
    """Return the value of RUNNING_RECIPE, if this is a command of a recipe's stage."""
    state = Path(os.environ.get(RUNNING_RECIPE, ""))
    return state if state.is_absolute() and state.parents[2].resolve() == Path.cwd() else None


def recipe_above(path: Path) -> Path | None:
    above = (folder for own in (path, path.resolve()) for folder in own.parents)
    return next((folder for folder in above if (folder / "path.sh").is_file()), None)


def relative(path: str | Path, start: str | Path = ".") -> str:
    """Return the path from `start` with forward slashes, or the whole one on another drive."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()


def names_folder(given: str) -> bool:
    return given.endswith(("/", os.sep)) or Path(given).is_dir()


def portable(path: Path, start: Path) -> Path:
    """Return the path from `start` if the two lie in one project, and else the absolute one."""
    path, start = path.parent.resolve() / path.name, start.resolve()
    if path.drive != start.drive:
        return path
    common = Path(os.path.commonpath([path, start]))
    is_project = common == start or not (len(common.parts) <= 2 or common == Path.home().resolve())
    return Path(os.path.relpath(path, start)) if is_project else path


def as_stored(path: Path) -> Path:
    """Return a path as tables hold it: from the recipe in espst's, and absolute in Kaldi's."""
    return path if running_state() else path.absolute()


def locator(table: Path) -> Callable[[str], str]:
    """Return what makes the relative paths in a recipe's table usable from any directory."""
    recipe = recipe_above(table)
    if recipe is None or recipe.samefile(Path()):
        return str
    recipe = recipe.resolve()
    is_file = functools.lru_cache(lambda name: os.path.isfile(recipe / name))  # noqa: PTH113, which never raises
    return lambda place: str(recipe / place) if is_file(re.sub(r":[^/]*$", "", place)) else place


def previous(path: Path, suffix: str = "") -> Path:
    """Return the first free name `NAME.previous.N`, to which what `path` holds can move."""
    stem = path.name.removesuffix(suffix)
    names = (path.with_name(f"{stem}.previous.{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())
