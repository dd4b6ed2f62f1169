"""summary.json: a recipe's latest scores for each test set, and each run's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.base.digests import digests
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.origin import tell_stage
from espst.base.paths import relative
from espst.base.writing import write_json

SUMMARY = "summary.json"
LATEST_SUMMARY = Path("exp", SUMMARY)

Summary = dict[str, dict[str, Any]]


def read_summary(path: Path) -> Summary:
    summary = read_json(path) if path.exists() else {}
    if not (isinstance(summary, dict) and all(isinstance(own, dict) for own in summary.values())):
        raise InputError(f"{path}: is not a summary of scores; remove it")
    return summary


def update_summary(
    path: Path, name: str, figures: Mapping[str, float], result: Path, digits: int = 2
) -> None:
    """Set one test set's entry. A result in `NAME/DECODING/` beside it goes into NAME's too."""
    entry = {metric: round(value, digits) for metric, value in figures.items()}
    if result.is_file() and path.absolute().parent in result.absolute().parents[2:]:
        run = result.parent.parent
        _merge(run / SUMMARY, {name: entry | {"result": relative(result, run)}})
        scores = [*result.parent.glob("result*.txt"), *result.parent.glob("hyp.*")]
        tell_stage({}, digests([run / SUMMARY, result, *scores]))
    _merge(path, {name: entry | {"result": str(result)}})


def publish(run: Path, path: Path) -> Summary:
    """Make a run's own scores the latest in the recipe's summary, and return them."""
    own = read_summary(run / SUMMARY).items()
    entries = {name: entry | {"result": str(run / entry["result"])} for name, entry in own}
    _merge(path, entries)
    return entries


def withdraw(folder: Path, path: Path, start: Path = Path()) -> None:
    """Remove the entries whose results, counted from `start`, lie in a folder that is to move."""
    entries = read_summary(path).items()
    kept = {k: v for k, v in entries if not (start / v.get("result", "")).is_relative_to(folder)}
    if len(kept) < len(entries):
        write_json(path, kept)


def _merge(path: Path, entries: Summary) -> None:
    if (merged := (summary := read_summary(path)) | entries) != summary:
        write_json(path, merged)
