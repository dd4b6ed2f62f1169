"""Relate a run's snapshots to the validations in its log."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Log = Sequence[Mapping[str, float]]

# The validation values for which a best model is kept, and whether higher is better.
BEST_METRICS = {"loss": False, "acc": True, "bleu": True}
BEST_MODELS = {metric: f"model.{metric}.best" for metric in BEST_METRICS}

_SNAPSHOT_NAME = re.compile(r"snapshot\.(?P<unit>ep|iter)\.(?P<number>\d+)")


class Place(NamedTuple):
    """When a snapshot was made: `unit` is "ep" or "iter"."""

    unit: str
    number: int


def validation_key(metric: str) -> str:
    return f"validation/main/{metric}"


def numbered(paths: Iterable[Path]) -> dict[Place, Path]:
    """Return the paths that are named as snapshots, in order within each unit."""
    matches = ((_SNAPSHOT_NAME.fullmatch(path.name), path) for path in paths)
    return dict(sorted((Place(m["unit"], int(m["number"])), path) for m, path in matches if m))


def snapshots_in(folder: Path) -> dict[Place, Path]:
    return numbered(folder.glob("snapshot.*"))


def snapshot_of(record: Mapping[str, float], snapshots: Mapping[Place, Path]) -> Path | None:
    places = Place("iter", int(record["iteration"])), Place("ep", int(record["epoch"]))
    return next((snapshots[place] for place in places if place in snapshots), None)


def ranked_records(log: Log, metric: str) -> list[Mapping[str, float]]:
    """Return the validations from best to worst; equals keep their order."""
    key = validation_key(metric)
    records = [record for record in log if not math.isnan(record.get(key, math.nan))]
    return sorted(records, key=lambda record: record[key], reverse=BEST_METRICS.get(metric, False))


def best_snapshots(log: Log, metric: str, snapshots: Mapping[Place, Path]) -> list[Path]:
    """Return the validated snapshots from best to worst; of equals, the longer trained first."""
    paths = (snapshot_of(record, snapshots) for record in ranked_records(log[::-1], metric))
    return list(dict.fromkeys(filter(None, paths)))


def prune_snapshots(folder: Path, log: Log, unit: str, keep: int, n_average: int) -> None:
    """Remove all but the newest snapshots and those that averaging may ask for.

    Call this just after a snapshot of `unit`. Any of the other unit is then an older one.
    """
    snapshots = snapshots_in(folder)
    regular = [path for place, path in snapshots.items() if place.unit == unit]
    wanted = set(regular[-max(keep, n_average) :])
    for metric in BEST_METRICS:
        wanted.update(best_snapshots(log, metric, snapshots)[:n_average])
    for path in set(snapshots.values()) - wanted:
        path.unlink()
