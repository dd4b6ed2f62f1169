"""`trackers.json`, by which a training's runs in the trackers are found for its test scores."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from espst.base.formats import check_version
from espst.base.json_stream import read_json
from espst.base.writing import write_json
from espst.tracking.mlflow import MlflowRun
from espst.tracking.run import TrackedRun
from espst.tracking.wandb import WandbRun

ADDRESSES = "trackers.json"
FORMAT = 1

_KINDS = {kind.__name__: kind for kind in (WandbRun, MlflowRun)}


def upgrade(content: Any, path: Path) -> dict[str, Mapping[str, Any]]:
    """Return the addresses in a file of any format version."""
    check_version(content.get("format"), FORMAT, path)
    return dict(content["runs"])


def _read(folder: Path) -> dict[str, Mapping[str, Any]]:
    return upgrade(read_json(path), path) if (path := folder / ADDRESSES).is_file() else {}


def note_address(folder: Path, run: TrackedRun) -> None:
    if (kind := type(run).__name__) in _KINDS:
        runs = _read(folder) | {kind: run.address}
        write_json(folder / ADDRESSES, {"format": FORMAT, "runs": runs})


def reopened(folder: Path) -> Iterator[TrackedRun]:
    return (_KINDS[kind](**address) for kind, address in _read(folder).items())
