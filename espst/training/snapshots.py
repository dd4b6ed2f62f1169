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


def read_snapshot(path: Path) -> dict[str, Any]:
    """Read a snapshot; refuse any other file, saying what it is."""
    content = checkpoint.load(path)
    if checkpoint.is_weights(content):
        raise InputError(
            f"{path}: holds a model's weights alone, with no optimizer or counters; resume from "
            "a snapshot.ep.N, or start from these weights with --enc-init and --dec-init"
        )
    if not isinstance(content, dict) or "trainer" not in content:
        raise InputError(f"{path}: not a training snapshot; give a snapshot.ep.N")
    if "format" not in content:
        raise InputError(
            f"{path}: is an ESPnet1 snapshot, from which training cannot resume; "
            "start from its weights with --enc-init and --dec-init"
        )
    if content["format"] != FORMAT:
        raise InputError(f"{path}: has snapshot format {content['format']}; upgrade espst")
    return content


def load_snapshot(path: str | Path, trainer: Trainer) -> None:
    """Put a trainer, with its extensions already registered, into a snapshot's state."""
    trainer.load_state_dict(read_snapshot(Path(path))["trainer"])
