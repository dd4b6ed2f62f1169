"""Find the weights that a path stands for: a model's file, a pack, or an experiment's folder."""

import atexit
import functools
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from espst.base.archive import is_archive, unpacked
from espst.base.config import entries, read_yaml
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.models.config import MODEL_JSON

MANIFEST, PACK_YAML = "pack.json", "pack.yaml"

_MODELS = "model.*.avg.best", "model.acc.best", "model.loss.best", "*model*.best*", "snapshot.*"
_opened = ExitStack()
atexit.register(_opened.close)


def model_file(path: Path) -> Path:
    """Of an ensemble, return the first. A pack stays unpacked until the program ends."""
    if path.is_dir() and not any((path / name).exists() for name in ("results", MODEL_JSON)):
        path = next(filter(Path.is_file, (path / "exp/model.espst", path / "model.espst")), path)
    if is_archive(path):
        status = path.stat()
        return _in_pack(path.resolve(), status.st_mtime_ns, status.st_size)
    if not path.is_dir():
        check_model_file(path)
        return path
    noted = (
        entries(path / PACK_YAML, read_yaml(path / PACK_YAML))
        if (path / PACK_YAML).is_file()
        else {}
    )
    if (
        "model" in noted
        and (scored := path.joinpath(*Path(noted["model"].value).parts[-2:])).is_file()
    ):
        return scored
    return best_model([path / "results", path], path)


@functools.cache
def _in_pack(path: Path, *_version: int) -> Path:
    folder = _opened.enter_context(unpacked(path))
    if not (folder / MANIFEST).is_file():  # one of ESPnet1's
        configs = sorted(folder.rglob(MODEL_JSON), key=lambda own: "rnnlm" in str(own.parent))
        return best_model((config.parent for config in configs), path)
    match read_json(folder / MANIFEST):
        case {"model": str(name)} if (model := (folder / name).resolve()).is_relative_to(
            folder.resolve()
        ):
            return model
    raise InputError(f"{path}: is damaged; pack the model again")


def check_model_file(path: Path) -> None:
    """Name what is often found in a model's place, before a missing model.json is blamed."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(40)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer, not the model; run `git lfs pull`")
    if not start:
        raise InputError(f"{path}: is empty; copy or download it again")
    if path.name.endswith((".espst", ".tar.gz")) and not is_archive(path):
        raise InputError(f"{path}: is not a pack, whatever its name; copy or download it again")


def best_model(folders: Iterable[Path], name: Path) -> Path:
    """Of several averages, the latest is the one that stage 5 scored."""
    for folder in (folder for folder in folders if (folder / MODEL_JSON).is_file()):
        for pattern in _MODELS:
            if models := [own for own in folder.glob(pattern) if not own.name.startswith(".")]:
                return max(models, key=lambda path: path.stat().st_mtime)
    raise InputError(
        f"{name}: holds no model beside a {MODEL_JSON}; give a pack, or the folder exp/NAME"
    )
