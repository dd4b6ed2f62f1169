"""The snapshot file: everything that a trainer needs in order to continue."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.training.trainer import Trainer

FORMAT = 1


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
    """Return a snapshot's content; refuse any other file's, saying what it is."""
    if checkpoint.is_weights(content):
        raise InputError(
            f"{path}: holds a model's weights alone, with no optimizer or counters; resume from "
            "a snapshot.ep.N, or start from these weights with --enc-init and --dec-init"
        )
    if not isinstance(content, dict) or "trainer" not in content:
        raise InputError(f"{path}: not a training snapshot; give a snapshot.ep.N")
    if "format" not in content:
        raise InputError(f"{path}: is some other trainer's snapshot; give one that espst wrote")
    if content["format"] != FORMAT:
        raise InputError(f"{path}: has snapshot format {content['format']}; upgrade espst")
    return content


def load_snapshot(path: str | Path, trainer: Trainer) -> None:
    """Put a trainer, with its extensions already registered, into a snapshot's state."""
    content = checked_snapshot(Path(path), checkpoint.load(Path(path)))
    trainer.load_state_dict(content["trainer"])
