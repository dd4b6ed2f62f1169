"""pack.json, which says what each file of a pack is."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import espst
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.options import build, flags, flatten
from espst.base.writing import write_json
from espst.pipeline.experiment import Root
from espst.pipeline.options import Contents

MANIFEST = "pack.json"
FORMAT = 1


def with_paths(contents: Contents, change: Callable[[Path], Path]) -> Contents:
    """Change the path of every file. In a pack, a pretrained encoder is one too."""
    names = (flag.name for flag in flags(Contents).values() if flag.kind is Path)
    paths = {name: change(path) for name in names if (path := getattr(contents, name))}
    return replace(
        contents,
        ensemble=tuple(str(change(Path(member))) for member in contents.ensemble),
        pretrained=contents.pretrained and str(change(Path(contents.pretrained))),
        **paths,  # type: ignore[arg-type]
    )


def write_manifest(path: Path, contents: Contents) -> None:
    write_json(path, {"format": FORMAT, "espst": espst.__version__, **flatten(contents)})


def read_manifest(root: Root) -> Contents:
    path = root.folder / MANIFEST
    values = read_json(path)
    if not isinstance(values, dict) or type(values.get("format")) is not int:
        raise InputError(f"{path}: is damaged; pack the model again")
    if values["format"] > FORMAT:
        raise InputError(f"{path}: a later espst made this pack; upgrade espst")
    return with_paths(build(Contents, values, path), root.find)
