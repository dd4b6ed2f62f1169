"""Find the files and folders that a recipe's own shell code names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from espst.base.user_code import with_imports
from espst.recipe.description import Recipe

_WORD = re.compile(r"[\w./][\w./+@-]*")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SCRIPTS = ".sh", ".py", ".pl", ".perl", ".awk", ".sed"
_WRITTEN = {"data", "dump", "exp", "fbank", "tensorboard"}
_TOO_WIDE = {"conf", "local", "utils", "run.sh", "path.sh", "cmd.sh"}
_SYSTEM = {"dev", "proc", "sys", "bin", "usr", "etc"}


def is_script(path: Path) -> bool:
    return path.suffix in _SCRIPTS


def mentioned_paths(code: str, recipe: Recipe) -> list[Path]:
    """Return what exists of the code's words and variables, and so on in the scripts it names."""
    paths = list(_named(code, recipe))
    for path in paths:  # which grows
        further = with_imports([path], path.parent) if path.suffix == ".py" else []
        if is_script(path) and path.is_file():
            further += _named(_COMMENT.sub("", path.read_text("utf-8", "replace")), recipe)
        paths += [own for own in dict.fromkeys(further) if own not in paths]
    return paths


def _named(code: str, recipe: Recipe) -> Iterator[Path]:
    used = recipe.used_in(code)
    corpus = used.pop("corpus", "")
    if corpus:
        yield Path(corpus)
    for word in dict.fromkeys([*_WORD.findall(code), *used.values()]):
        if os.path.exists(word) and _may_be_read(Path(word), recipe):  # noqa: PTH110, which never raises
            yield Path(word)


def _may_be_read(path: Path, recipe: Recipe) -> bool:
    if Path.cwd().is_relative_to(path.resolve()):
        return False
    if path.is_absolute():
        return len(path.parts) > 2 and path.parts[1] not in _SYSTEM and path != Path.home()
    return path.parts[0] not in {*_WRITTEN, recipe["dumpdir"]} and str(path) not in _TOO_WIDE
