"""Decide how a run starts: afresh, or from a snapshot whose options and data may have changed."""

import logging
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from espst.base import checkpoint
from espst.base.errors import InputError
from espst.models.run_inputs import RUN_INPUTS, RunInputs
from espst.tasks import espnet1_snapshot, history
from espst.tasks.fingerprint import RunFingerprint
from espst.tasks.options import TaskOptions
from espst.tasks.run_folder import BEST_MODELS, move_aside, run_files
from espst.tasks.task import Task
from espst.training.extensions.log_report import log_of
from espst.training.optimizers import RATE_SCALE
from espst.training.snapshots import checked_snapshot
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

# Settings that live in the optimizer's state, so that loading it would undo a change to them.
_OPTIMIZER_SETTINGS = {
    "lr": "lr",
    "pretrained_lr": "lr",
    "eps": "eps",
    "weight_decay": "weight_decay",
    "rho": "rho",
    "beta1": "betas",
    "beta2": "betas",
}
_LOSS_WEIGHT = re.compile(r"mtlalpha|\w+_weight")


class LoadedSnapshot(NamedTuple):
    path: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "LoadedSnapshot":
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
    def fingerprint(self) -> RunFingerprint:
        if self.content["metadata"].keys() != set(RunFingerprint._fields):
            raise InputError(f"{self.path}: is a snapshot of some other program; give one of ours")
        return RunFingerprint(**self.content["metadata"])

    def changes_in(self, task: Task) -> tuple[list[str], list[str]]:
        """Describe what differs in the task: first what is harmless, then what alters training.

        What an older snapshot did not record is taken from the inputs that its run holds.
        """
        held, stored = RunInputs.beside(self.path), self.fingerprint
        stored = stored._replace(data={**(held.digests if held else {}), **stored.data})
        harmless, serious = stored.changes_in(task.fingerprint, task.options)
        unlike = held and not serious and held.difference(task.data.train.some_locations())
        return harmless, [f"the {unlike} changed"] if unlike else serious

    def defaults_for(self, options: TaskOptions) -> dict[str, Any]:
        if not self.by_espnet1:
            return self.fingerprint.defaults_for(options)
        return dict.fromkeys({"mend_rnn_losses", "cer_spaces"} - options.training.run.given, False)


def find_snapshot(options: TaskOptions) -> LoadedSnapshot | None:
    """Return the snapshot that `--resume` asks for, if there is one."""
    run = options.training.run
    if run.resume is None:
        return None
    is_auto = run.resume == "auto"
    snapshot = _newest_intact(run.outdir) if is_auto else LoadedSnapshot.read(Path(run.resume))
    task = snapshot.fingerprint.task if snapshot and not snapshot.by_espnet1 else options.label
    if snapshot and task != options.label:
        raise InputError(f"{snapshot.path}: is a snapshot of {task}, not {options.label}")
    return snapshot


def continues(snapshot: LoadedSnapshot, task: Task) -> bool:
    """Say whether the run goes on from the snapshot. If it differs, `--on-change` decides."""
    if snapshot.by_espnet1:  # ESPnet1 stored no options or digests to compare
        return True
    on_change = task.options.training.run.on_change
    harmless, serious = snapshot.changes_in(task)
    changes = f"{snapshot.path} was trained with other settings ({'; '.join(serious)})"
    if serious and on_change == "refuse" and not _can_continue(snapshot, task):
        raise InputError(f"{changes}; restore them, or give --on-change restart to start afresh")
    if serious and on_change == "refuse":
        raise InputError(
            f"{changes}; restore them, or give --on-change continue to go on with the new ones, "
            "or --on-change restart to start afresh"
        )
    if serious and on_change == "restart":
        logger.warning("%s, so training starts afresh", changes)
        return False
    if serious:
        logger.warning("%s; training goes on with the new ones", changes)
    if harmless:
        logger.info("changed since %s: %s", snapshot.path, "; ".join(harmless))
    return True


def start(trainer: Trainer, task: Task, snapshot: LoadedSnapshot | None) -> bool:
    """Bring the trainer and its folder to the starting point; say whether any training is left."""
    if snapshot is None:
        task.initialise()
        _move_earlier_run_aside(trainer.out, task)
        return True
    if is_finished(trainer, snapshot, task):
        return False
    _rewind_folder(trainer, snapshot, task)
    logger.info("resuming from %s, at iteration %d", snapshot.path, trainer.updater.iteration)
    return True


def is_finished(trainer: Trainer, snapshot: LoadedSnapshot, task: Task) -> bool:
    """Put the trainer into the snapshot's state, and say whether it would stop there."""
    _restore(trainer, snapshot, task)
    if finished := trainer.is_finished():
        _take_first_digests(snapshot, task)
    return finished


def _take_first_digests(snapshot: LoadedSnapshot, task: Task) -> None:
    """Keep the digests that an older run lacks, so that later changes are noticed."""
    held, now = RunInputs.beside(snapshot.path), task.fingerprint.data
    if held and now.keys() - held.digests.keys() and not snapshot.changes_in(task)[1]:
        replace(held, digests=now).write()


def _newest_intact(folder: Path) -> LoadedSnapshot | None:
    newest: dict[str, LoadedSnapshot] = {}
    for place, path in reversed(history.snapshots_in(folder).items()):
        if place.unit not in newest:
            try:
                newest[place.unit] = LoadedSnapshot.read(path)
            except checkpoint.DamagedFileError:
                logger.warning("%s is damaged; looking for an earlier snapshot", path)
    return max(newest.values(), key=lambda snapshot: snapshot.iteration, default=None)


def _move_earlier_run_aside(folder: Path, task: Task) -> None:
    if files := run_files(folder, task.plot_files):
        logger.warning("%s held another run; it is now in %s", folder, move_aside(folder, files))


def _can_continue(snapshot: LoadedSnapshot, task: Task) -> bool:
    now, before = (
        task.fingerprint.options,
        {} if snapshot.by_espnet1 else snapshot.fingerprint.options,
    )
    same = all((now | before).get(name) == now.get(name) for name in ("opt", "freeze_mods"))
    return same and _shapes(snapshot.content["model"]) == _shapes(task.model.state_dict())


def _restore(trainer: Trainer, snapshot: LoadedSnapshot, task: Task) -> None:
    """Put the trainer into the snapshot's state, then apply changed optimizer settings."""
    now = task.fingerprint.options
    before = now if snapshot.by_espnet1 else now | snapshot.fingerprint.options
    if not _can_continue(snapshot, task):
        raise InputError(
            f"{snapshot.path}: cannot continue with another optimizer or model shape; "
            "start afresh, with --enc-init and --dec-init to keep its weights"
        )
    keys = {key for name, key in _OPTIMIZER_SETTINGS.items() if before.get(name) != now.get(name)}
    keys.add(RATE_SCALE)
    state = snapshot.content["trainer"]
    if snapshot.by_espnet1:
        state = espnet1_snapshot.translate_state(snapshot.path, snapshot.content, trainer, task)
    if _validates_otherwise(snapshot, task):
        logger.warning("validation has changed, so its earlier scores no longer count")
        state = history.without_validation(state)
    _check_other_models(trainer, state, snapshot.path)
    optimizers = trainer.updater.get_all_optimizers()
    settings = {
        name: [
            {key: group[key] for key in group.keys() & (keys if name == "main" else {"lr"})}
            for group in own.param_groups
        ]
        for name, own in optimizers.items()
    }
    trainer.load_state_dict(state)
    if trainer.stop_reason and _may_go_further(snapshot, task):
        trainer.stop_reason = None
    for name, own in settings.items():
        for group, values in zip(optimizers[name].param_groups, own, strict=True):
            group.update(values)


def _may_go_further(snapshot: LoadedSnapshot, task: Task) -> bool:
    """Say whether the reason for which an extension stopped the run may no longer hold."""
    before, now = snapshot.fingerprint.options, task.fingerprint.options
    is_changed = any(before[name] != now[name] for name in ("epochs", "extensions"))
    return is_changed or bool(snapshot.changes_in(task)[1])


def _validates_otherwise(snapshot: LoadedSnapshot, task: Task) -> bool:
    """Say whether validation scores from now on cannot be compared with the snapshot's."""
    if snapshot.by_espnet1:
        return False
    before, now = snapshot.fingerprint, task.fingerprint
    sets = (name for name in now.data if "validation" in name)
    weights = (name for name in now.options if _LOSS_WEIGHT.fullmatch(name))
    return any(before.data.get(name, now.data[name]) != now.data[name] for name in sets) or any(
        before.options.get(name, now.options[name]) != now.options[name] for name in weights
    )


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


def _rewind_folder(trainer: Trainer, snapshot: LoadedSnapshot, task: Task) -> None:
    """Make the folder agree with a restored trainer, by setting aside whatever came later.

    Later snapshots would otherwise be resumed or averaged, and later best models restored.
    """
    folder, updater, source = trainer.out, trainer.updater, snapshot.path.parent
    if source.samefile(folder):
        reached = {"ep": updater.epoch, "iter": updater.iteration}
        snapshots = history.snapshots_in(folder).items()
        later = [path for place, path in snapshots if place.number > reached[place.unit]]
        if later or _validates_otherwise(snapshot, task):
            # The snapshots go last, so that whatever a kill interrupts is done again.
            source = move_aside(
                folder, [*(p for own in (*BEST_MODELS, "log") for p in folder.glob(own)), *later]
            )
            for config in folder.glob("model.json"):
                shutil.copy(config, source)
            for inputs in folder.glob(RUN_INPUTS):
                shutil.copytree(inputs, source / RUN_INPUTS)
            what = f"what came after {snapshot.path}" if later else "each earlier best model"
            logger.warning("%s is now in %s", what, source)
        elif snapshot.by_espnet1 and (theirs := folder / "model.json").exists():
            kept = shutil.copy(theirs, move_aside(folder, []))
            logger.info("ESPnet1's model.json is kept as %s", kept)
    else:
        _move_earlier_run_aside(folder, task)
    _recover_best_models(trainer, snapshot, task, source)


def _recover_best_models(
    trainer: Trainer, snapshot: LoadedSnapshot, task: Task, source: Path
) -> None:
    """Take each from `source`, the run's old folder, unless a later one has replaced it there.

    Its snapshot is the second choice, since that is written after any return to a best model.
    """
    snapshots = history.snapshots_in(snapshot.path.parent)
    kept = espnet1_snapshot.best_models_beside(snapshot.path, task) if snapshot.by_espnet1 else {}
    for metric, name in task.best_model_files().items():
        path, best = kept.get(metric), history.ranked_records(log_of(trainer), metric)[:1]
        if best and not path:
            is_kept = not snapshot.by_espnet1 and history.is_best(best[0], metric, source / name)
            path = source / name if is_kept else history.snapshot_of(best[0], snapshots)
        if path and not (trainer.out / name).exists():
            checkpoint.save(trainer.out / name, checkpoint.load_weights(path))
