"""A recipe's exp/summary.json: the latest scores of each test set."""

from collections.abc import Mapping
from pathlib import Path

from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.writing import write_json


def update_summary(
    path: Path, name: str, figures: Mapping[str, float], result: Path, digits: int = 2
) -> None:
    """Set one test set's entry, and leave the others."""
    summary = read_json(path) if path.exists() else {}
    if not isinstance(summary, dict):
        raise InputError(f"{path}: is not a summary of scores; remove it")
    rounded = {metric: round(value, digits) for metric, value in figures.items()}
    write_json(path, summary | {name: rounded | {"result": str(result)}})
