"""Average the weights of several snapshots."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from espst.base import checkpoint
from espst.base.digests import digests
from espst.base.errors import InputError
from espst.base.origin import Origin, tell_stage
from espst.tasks import history
from espst.tasks.resuming import LoadedSnapshot
from espst.training.metrics import ACC, BLEU, LOSS, Metric

logger = logging.getLogger(__name__)


def best_first(paths: Sequence[Path], log: history.Log, metric: Metric) -> list[Path]:
    ranked = history.best_snapshots(log, metric, history.numbered(paths))
    if not ranked:
        raise InputError(
            f"the log has no {metric.validation_key} for any of these snapshots; "
            "give another --metric, or no --log to average the last ones"
        )
    return ranked


def last_first(paths: Sequence[Path], max_epoch: int | None) -> list[Path]:
    """Order by the numbers in the names, never by file times. Other names keep their order."""
    snapshots = history.numbered(paths)
    if len(snapshots) < len(paths):
        return list(reversed(paths))
    epochs = [p for (unit, n), p in snapshots.items() if unit == "ep" and n <= (max_epoch or n)]
    iterations = [path for place, path in snapshots.items() if place.unit == "iter"]
    if epochs and iterations and (max_epoch or not _took_over(iterations[-1], epochs[-1])):
        return epochs[::-1]
    return (epochs + iterations)[::-1]


def _took_over(by_iteration: Path, by_epoch: Path) -> bool:
    """Beside epochs, a snapshot by iteration is usually just where an interrupted run stopped."""
    later, earlier = LoadedSnapshot.read(by_iteration), LoadedSnapshot.read(by_epoch)
    regular = later.by_espnet1 or later.fingerprint.options["save_interval_iters"]
    return bool(regular) and later.iteration > earlier.iteration


def average(paths: Sequence[Path]) -> checkpoint.Weights:
    """Return the mean, in each tensor's own type. Integers, such as counters, round down."""
    first = checkpoint.load_weights(paths[0])
    sums = {name: t.double() if t.is_floating_point() else t.long() for name, t in first.items()}
    shapes = {name: tensor.shape for name, tensor in first.items()}
    for path in paths[1:]:
        weights = checkpoint.load_weights(path)
        if {name: tensor.shape for name, tensor in weights.items()} != shapes:
            raise InputError(f"{path}: is another model than {paths[0]}; give one run's snapshots")
        sums = {name: total + weights[name] for name, total in sums.items()}
    return {
        name: torch.div(
            total, len(paths), rounding_mode=None if total.is_floating_point() else "floor"
        ).to(first[name].dtype)
        for name, total in sums.items()
    }


def write_average(
    snapshots: Sequence[Path],
    count: int,
    out: Path,
    log: Path | None,
    metric: Metric,
    max_epoch: int | None = None,
) -> None:
    """Average the best snapshots by the log, or else the last, unless `out` is that already."""
    if missing := [path for path in snapshots if not path.is_file()]:
        raise InputError(f"{missing[0]}: no such snapshot; train first")
    if log:
        chosen = best_first(snapshots, history.read_log(log, max_epoch), metric)[:count]
    else:
        chosen = last_first(snapshots, max_epoch)[:count]
    if out.resolve() in {path.resolve() for path in snapshots}:
        raise InputError(f"{out}: is one of the snapshots; give another --out")
    if not (origin := Origin.of(out, {}, chosen)).is_current():
        checkpoint.save(out, average(chosen))
        origin.write([out])
    if len(chosen) < count:
        logger.warning("%d snapshots were asked for, but there are only %d", count, len(chosen))
    logger.info("%s is the mean of %s", out, ", ".join(path.name for path in chosen))


def choose_model(
    folder: Path, count: int, by_validation: bool, metric: str | None, best: str
) -> Path:
    """Return the model of a training to decode with: an average, or if `count` is 0, `best`.

    What a model does not report, such as the accuracy of CTC alone, gives way to what it does.
    """
    if not (folder / "log").is_file():
        raise InputError(f"{folder}: holds no trained model; run from stage 4")
    tell_stage(digests([folder / "log"]), {})
    if not count:
        is_unreported = best == "model.acc.best" and not (folder / best).exists()
        return folder / ("model.loss.best" if is_unreported else best)
    log = history.read_log(folder / "log")
    reported = (own for own in (BLEU, ACC) if history.ranked_records(log, own))
    ranking = Metric.named(metric) if metric else next(reported, LOSS)
    out = folder / f"model.{'val' if by_validation else 'last'}{count}.avg.best"
    snapshots = list(history.snapshots_in(folder).values())
    if not snapshots:
        raise InputError(f"{folder}: holds no snapshot to average; give --n-average 0")
    write_average(snapshots, count, out, folder / "log" if by_validation else None, ranking)
    return out
