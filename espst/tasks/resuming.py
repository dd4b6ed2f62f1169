"""Decide how a run starts: afresh, or from a snapshot whose options and data may have changed."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.tasks import history
from espst.tasks.options import RunOptions
from espst.tasks.run_folder import move_aside, run_files
from espst.tasks.task import Identity
from espst.training.extensions.log_report import log_of
from espst.training.snapshots import read_snapshot
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

# Settings that live in the optimizer's state, so that loading it would undo a change to them.
_OPTIMIZER_SETTINGS = ("lr", "eps", "weight_decay")


class Saved(NamedTuple):
    path: Path
    content: dict[str, Any]

    @property
    def identity(self) -> Identity:
        if self.content["metadata"].keys() != set(Identity._fields):
            raise InputError(f"{self.path}: is a snapshot of some other program; give one of ours")
        return Identity(**self.content["metadata"])


def snapshot_to_resume(run: RunOptions, identity: Identity) -> Saved | None:
    """Return the snapshot to continue from, or None to start afresh. Change nothing."""
    if run.resume is None:
        return None
    path = Path(run.resume)
    saved = _newest_whole(run.outdir) if run.resume == "auto" else Saved(path, read_snapshot(path))
    if saved is None:
        return None
    if saved.identity.task != identity.task:
        raise InputError(
            f"{saved.path}: is a snapshot of {saved.identity.task}, not {identity.task}"
        )
    harmless, serious = identity.changes_since(saved.identity)
    changes = f"{saved.path} was trained with other settings ({'; '.join(serious)})"
    if serious and run.on_change == "refuse":
        raise InputError(
            f"{changes}; restore them, or give --on-change continue to go on with the new ones, "
            "or --on-change restart to start afresh"
        )
    if serious and run.on_change == "restart":
        logger.warning("%s, so training starts afresh", changes)
        return None
    if serious:
        logger.warning("%s; training goes on with the new ones", changes)
    if harmless:
        logger.info("changed since %s: %s", saved.path, "; ".join(harmless))
    return saved


def _newest_whole(folder: Path) -> Saved | None:
    newest: dict[str, Saved] = {}
    for place, path in reversed(history.snapshots_in(folder).items()):
        if place.unit not in newest:
            try:
                newest[place.unit] = Saved(path, read_snapshot(path))
            except checkpoint.DamagedFileError:
                logger.warning("%s is damaged; looking for an earlier snapshot", path)
    return max(
        newest.values(), key=lambda s: s.content["trainer"]["updater"]["iteration"], default=None
    )


def start_afresh(folder: Path) -> None:
    if files := run_files(folder):
        logger.warning("%s held another run; it is now in %s", folder, move_aside(folder, files))


def restore(trainer: Trainer, saved: Saved, identity: Identity) -> None:
    """Put the trainer into the snapshot's state, then apply changed optimizer settings."""
    before, now = saved.identity.options, identity.options
    if before["opt"] != now["opt"] or _shapes(saved.content["model"]) != _shapes(_weights(trainer)):
        raise InputError(
            f"{saved.path}: cannot continue with another optimizer or model shape; start afresh, "
            "with --enc-init and --dec-init to keep its weights"
        )
    groups = trainer.updater.get_optimizer("main").param_groups
    changed = {key: groups[0][key] for key in _OPTIMIZER_SETTINGS if before[key] != now[key]}
    trainer.load_state_dict(saved.content["trainer"])
    for group in trainer.updater.get_optimizer("main").param_groups:
        group.update(changed)


def _weights(trainer: Trainer) -> checkpoint.Weights:
    return trainer.updater.get_all_models()["main"].state_dict()


def _shapes(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in weights.items()}


def rewind_folder(trainer: Trainer, snapshot: Path) -> None:
    """Make the folder agree with a restored trainer, by setting aside whatever came later.

    Later snapshots would otherwise be resumed or averaged, and later best models restored.
    """
    folder, updater = trainer.out, trainer.updater
    if snapshot.parent.samefile(folder):
        reached = {"ep": updater.epoch, "iter": updater.iteration}
        snapshots = history.snapshots_in(folder).items()
        later = [path for place, path in snapshots if place.number > reached[place.unit]]
        if not later:
            return
        aside = move_aside(folder, [*later, *folder.glob("model.*.best"), *folder.glob("log")])
        for description in folder.glob("model.json"):
            shutil.copy(description, aside)
        logger.warning("what came after %s is now in %s", snapshot, aside)
    else:
        start_afresh(folder)
    _recover_best_models(trainer, snapshot.parent)


def _recover_best_models(trainer: Trainer, source: Path) -> None:
    snapshots = history.snapshots_in(source)
    for metric in history.BEST_METRICS:
        for record in history.ranked_records(log_of(trainer), metric)[:1]:
            if path := history.snapshot_of(record, snapshots):
                best = trainer.out / history.best_model_name(metric)
                checkpoint.save(best, checkpoint.load_weights(path))
