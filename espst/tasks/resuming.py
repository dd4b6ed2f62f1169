"""Decide how a run starts: afresh, or from a snapshot whose options and data may have changed."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.tasks import espnet1_snapshot, history
from espst.tasks.options import RunOptions
from espst.tasks.run_folder import move_aside, run_files
from espst.tasks.task import Identity, Task
from espst.training.extensions.log_report import log_of
from espst.training.snapshots import checked_snapshot
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

# Settings that live in the optimizer's state, so that loading it would undo a change to them.
_OPTIMIZER_SETTINGS = {
    "lr": "lr",
    "eps": "eps",
    "weight_decay": "weight_decay",
    "rho": "rho",
    "beta1": "betas",
    "beta2": "betas",
}


class Saved(NamedTuple):
    path: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Saved":
        content = checkpoint.load(path)
        foreign = espnet1_snapshot.is_espnet1_snapshot(content)
        return cls(path, content if foreign else checked_snapshot(path, content))

    @property
    def by_espnet1(self) -> bool:
        return espnet1_snapshot.is_espnet1_snapshot(self.content)

    @property
    def iteration(self) -> int:
        state = self.content["trainer"]
        return int(state["updater/iteration"] if self.by_espnet1 else state["updater"]["iteration"])

    @property
    def identity(self) -> Identity:
        if self.content["metadata"].keys() != set(Identity._fields):
            raise InputError(f"{self.path}: is a snapshot of some other program; give one of ours")
        return Identity(**self.content["metadata"])


def snapshot_to_resume(run: RunOptions, identity: Identity) -> Saved | None:
    """Return the snapshot to continue from, or None to start afresh. Change nothing."""
    if run.resume is None:
        return None
    saved = _newest_whole(run.outdir) if run.resume == "auto" else Saved.read(Path(run.resume))
    if saved is None or saved.by_espnet1:  # ESPnet1 stored no options or digests to compare
        return saved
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
                newest[place.unit] = Saved.read(path)
            except checkpoint.DamagedFileError:
                logger.warning("%s is damaged; looking for an earlier snapshot", path)
    return max(newest.values(), key=lambda saved: saved.iteration, default=None)


def start_afresh(folder: Path) -> None:
    if files := run_files(folder):
        logger.warning("%s held another run; it is now in %s", folder, move_aside(folder, files))


def restore(trainer: Trainer, saved: Saved, task: Task) -> None:
    """Put the trainer into the snapshot's state, then apply changed optimizer settings."""
    now = task.identity.options
    before = now if saved.by_espnet1 else now | saved.identity.options
    same = all(before.get(name) == now.get(name) for name in ("opt", "freeze_mods"))
    if not same or _shapes(saved.content["model"]) != _shapes(task.model.state_dict()):
        raise InputError(
            f"{saved.path}: cannot continue with another optimizer or model shape; start afresh, "
            "with --enc-init and --dec-init to keep its weights"
        )
    first = trainer.updater.get_optimizer("main").param_groups[0]
    keys = {key for name, key in _OPTIMIZER_SETTINGS.items() if before[name] != now[name]}
    changed = {key: first[key] for key in keys & first.keys()}
    state = saved.content["trainer"]
    if saved.by_espnet1:
        state = espnet1_snapshot.translate_state(saved.path, saved.content, trainer, task)
    _check_other_models(trainer, state, saved.path)
    optimizers = trainer.updater.get_all_optimizers()
    settings = {name: {"lr": own.param_groups[0]["lr"]} for name, own in optimizers.items()}
    trainer.load_state_dict(state)
    for name, values in (settings | {"main": changed}).items():
        for group in optimizers[name].param_groups:
            group.update(values)


def _check_other_models(trainer: Trainer, state: Mapping[str, Any], path: Path) -> None:
    for name, model in trainer.updater.get_all_models().items():
        stored = state["updater"]["models"].get(name, {})
        if name != "main" and _shapes(stored) != _shapes(model.state_dict()):
            raise InputError(
                f"{path}: has no {name} of this shape to continue with; start afresh, "
                "and give it to an option such as --enc-init to keep its weights"
            )


def _shapes(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in weights.items()}


def rewind_folder(trainer: Trainer, saved: Saved, task: Task) -> None:
    """Make the folder agree with a restored trainer, by setting aside whatever came later.

    Later snapshots would otherwise be resumed or averaged, and later best models restored.
    """
    folder, updater, snapshot = trainer.out, trainer.updater, saved.path
    if snapshot.parent.samefile(folder):
        reached = {"ep": updater.epoch, "iter": updater.iteration}
        snapshots = history.snapshots_in(folder).items()
        later = [path for place, path in snapshots if place.number > reached[place.unit]]
        if later:
            # The snapshots go last, so that whatever a kill interrupts is done again.
            aside = move_aside(folder, [*folder.glob("*model.*best"), *folder.glob("log"), *later])
            for description in folder.glob("model.json"):
                shutil.copy(description, aside)
            logger.warning("what came after %s is now in %s", snapshot, aside)
        elif saved.by_espnet1 and (theirs := folder / "model.json").exists():
            kept = shutil.copy(theirs, move_aside(folder, []))
            logger.info("ESPnet1's model.json is kept as %s", kept)
    else:
        start_afresh(folder)
    _recover_best_models(trainer, saved, task)


def _recover_best_models(trainer: Trainer, saved: Saved, task: Task) -> None:
    snapshots = history.snapshots_in(saved.path.parent)
    kept = espnet1_snapshot.best_models_beside(saved.path, task) if saved.by_espnet1 else {}
    for metric, name in task.best_models.items():
        ranked = history.ranked_records(log_of(trainer), metric)
        path = kept.get(metric) or (ranked and history.snapshot_of(ranked[0], snapshots))
        if path and not (trainer.out / name).exists():
            checkpoint.save(trainer.out / name, checkpoint.load_weights(path))
