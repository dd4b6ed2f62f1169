"""The snapshot file: everything that a trainer needs in order to continue."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.base.formats import check_version, format1_defaults
from espst.training.trainer import Trainer

FORMAT = 2


def write_snapshot(path: Path, trainer: Trainer, metadata: Mapping[str, Any]) -> None:
    state = trainer.state_dict()
    content = {
        "format": FORMAT,
        "metadata": dict(metadata),
        "trainer": state,
        # Where ESPnet1's tools look. torch stores a tensor once, however often it is named.
        "model": state["updater"]["models"].get("main"),
        "optimizer": state["updater"]["optimizers"].get("main", {}).get("optimizer"),
    }
    checkpoint.save(path, content)


def checked_snapshot(path: Path, content: object) -> dict[str, Any]:
    """Return a snapshot's upgraded content. For any other file, raise an error that names it."""
    if checkpoint.is_weights(content):
        raise InputError(
            f"{path}: holds a model's weights alone, with no optimizer or counters; resume from "
            "a snapshot.ep.N, or start from these weights with --enc-init and --dec-init"
        )
    if not isinstance(content, dict) or "trainer" not in content:
        raise InputError(f"{path}: not a training snapshot; give a snapshot.ep.N")
    if "format" not in content:
        raise InputError(f"{path}: is some other trainer's snapshot; give one that espst wrote")
    return upgrade(content, path)


def upgrade(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Upgrade a snapshot of any format version to the current one.

    Version 2 added `defaulted` to the metadata of the training commands, and renamed a class whose
    repr is a digest.
    """
    version, metadata = check_version(content["format"], FORMAT, path), content["metadata"]
    if version == 1 and metadata.keys() == {"task", "options", "free", "data"}:
        defaults = format1_defaults(metadata["task"])
        options = {"processes": 1} | defaults | metadata["options"]
        digests = metadata["data"].items()
        metadata = metadata | {
            "options": options,
            "defaulted": [name for name in defaults if options[name] == defaults[name]],
            "data": {k: v.replace("Analysis(", "SpectrogramOptions(") for k, v in digests},
        }
    return content | {"format": FORMAT, "metadata": metadata}


def load_snapshot(path: str | Path, trainer: Trainer) -> None:
    """Put a trainer, with its extensions already registered, into a snapshot's state."""
    content = checked_snapshot(Path(path), checkpoint.load(Path(path)))
    trainer.load_state_dict(content["trainer"])
