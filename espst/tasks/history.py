"""Relate a run's snapshots to the validations in its log."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.training.metrics import Metric

Log = Sequence[Mapping[str, float]]

_SNAPSHOT_NAME = re.compile(r"snapshot\.(?P<unit>ep|iter)\.(?P<number>\d+)")


class SnapshotStep(NamedTuple):
    """When a snapshot was made: `unit` is "ep" or "iter"."""

    unit: str
    number: int


def numbered(paths: Iterable[Path]) -> dict[SnapshotStep, Path]:
    """Return the paths that are named as snapshots, in order within each unit."""
    matches = ((_SNAPSHOT_NAME.fullmatch(path.name), path) for path in paths)
    return dict(sorted((SnapshotStep(m["unit"], int(m["number"])), p) for m, p in matches if m))


def snapshots_in(folder: Path) -> dict[SnapshotStep, Path]:
    return numbered(folder.glob("snapshot.*"))


def snapshot_of(record: Mapping[str, float], snapshots: Mapping[SnapshotStep, Path]) -> Path | None:
    iteration, epoch = int(record["iteration"]), int(record["epoch"])
    places = SnapshotStep("iter", iteration), SnapshotStep("ep", epoch)
    return next((snapshots[place] for place in places if place in snapshots), None)


def ranked_records(log: Log, metric: Metric) -> list[Mapping[str, float]]:
    """Return the validations from best to worst; equals keep their order."""
    key = metric.validation_key
    records = [record for record in log if not math.isnan(record.get(key, math.nan))]
    return sorted(records, key=lambda record: record[key], reverse=metric.direction == "max")


def best_snapshots(log: Log, metric: Metric, snapshots: Mapping[SnapshotStep, Path]) -> list[Path]:
    """Return the validated snapshots from best to worst; of equals, the longer trained first."""
    paths = (snapshot_of(record, snapshots) for record in ranked_records(log[::-1], metric))
    return list(dict.fromkeys(filter(None, paths)))


def prune_snapshots(
    folder: Path, log: Log, unit: str, keep: int, n_average: int, metrics: Sequence[Metric]
) -> None:
    """Remove all but the newest snapshots and those that averaging may ask for.

    Call this just after a snapshot of `unit`. Any of the other unit is then an older one.
    """
    snapshots = snapshots_in(folder)
    regular = [path for place, path in snapshots.items() if place.unit == unit]
    wanted = set(regular[-max(keep, n_average) :])
    for metric in metrics:
        wanted.update(best_snapshots(log, metric, snapshots)[:n_average])
    for path in set(snapshots.values()) - wanted:
        path.unlink()


def read_log(path: Path, max_epoch: int | None = None) -> Log:
    log = read_json(path)
    if not isinstance(log, list) or not all(
        isinstance(record, dict)
        and {"epoch", "iteration"} <= record.keys()
        and all(isinstance(value, int | float) for value in record.values())
        for record in log
    ):
        raise InputError(f"{path}: not a training log; give the JSON file named `log`")
    for record in log:
        if "val_perplexity" in record:  # ESPnet1's name for it, in a language model's log
            record[Metric.named("ppl").validation_key] = record["val_perplexity"]
    return [record for record in log if max_epoch is None or record["epoch"] <= max_epoch]


def is_best(record: Mapping[str, float], metric: Metric, model: Path) -> bool:
    """Say whether a best model is from this validation, by the log that is written after it."""
    with suppress(InputError, OSError):
        is_logged = model.stat().st_mtime <= (log := model.with_name("log")).stat().st_mtime
        return is_logged and ranked_records(read_log(log), metric)[:1] == [record]
    return False


def without_validation(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a trainer's state in which no validation so far counts.

    The triggers forget their best values. The log keeps them under other keys, so that averaging,
    pruning and the plots pass them over.
    """

    def renamed(record: Mapping[str, float]) -> dict[str, float]:
        return {re.sub(r"^validation/", "earlier_validation/", k): v for k, v in record.items()}

    def afresh(trigger: Any) -> Any:
        follows = isinstance(trigger, dict) and str(trigger.get("key")).startswith("validation/")
        return trigger | {"best_value": None, "setbacks": 0} if follows else trigger

    report = state["extensions"]["LogReport"]
    log = {"LogReport": report | {"log": list(map(renamed, report["log"]))}}
    return {
        **state,
        "extensions": state["extensions"] | log,
        "triggers": {name: afresh(own) for name, own in state["triggers"].items()},
        "stop_trigger": afresh(state["stop_trigger"]),
        "observation": renamed(state["observation"]),
    }
