"""Train any task: build it, resume it, broadcast its state to the other processes, and run."""

import logging
import pkgutil
import time

from espst.base.background import background_writes
from espst.base.options import updated
from espst.devices.precision import auto_dtype
from espst.devices.selection import choose_device
from espst.models.config import MODEL_JSON
from espst.models.run_inputs import RunInputs
from espst.models.trained_rows import TrainedRows
from espst.packs.holding import hold_inputs
from espst.tasks import messages, resuming
from espst.tasks.assembly import assemble
from espst.tasks.options import TaskOptions
from espst.tasks.resuming import LoadedSnapshot
from espst.tasks.run_folder import locked
from espst.tasks.task import Task
from espst.training import distributed
from espst.training.randomness import seed_everything
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)


def train(options: TaskOptions) -> None:
    """No file of an earlier run changes until every input has been accepted."""
    run, is_main = options.training.run, distributed.is_main_process
    with (
        distributed.process_group(choose_device(run)),
        messages.report_errors_once(),
        locked(run.outdir),
    ):
        with messages.held_messages() as held:
            snapshot = resuming.find_snapshot(options) if is_main() else None
            task, snapshot = _build(options, snapshot)
            trainer = assemble(task)
            unfinished = is_main() and resuming.start(trainer, task, snapshot)
            del snapshot  # it is three times the size of the model
        if not distributed.broadcast(unfinished):
            messages.log_already_finished(trainer, task)
            return
        _broadcast_state(trainer)
        if is_main():
            messages.log_opening(trainer, task, held)
            _describe_run(task)
        with background_writes():
            trainer.run()
            ended = time.monotonic()
        messages.log_closing(trainer, time.monotonic() - ended)


def seeded_task(options: TaskOptions, snapshot: LoadedSnapshot | None = None) -> Task:
    """Build the task, as it would go on from any snapshot."""
    return _task(_as_started(options, snapshot))


def _task(options: TaskOptions) -> Task:
    seed_everything(options.training.run.seed)
    task: Task = pkgutil.resolve_name(options.task_class)(options)
    return task


def _build(
    options: TaskOptions, snapshot: LoadedSnapshot | None
) -> tuple[Task, LoadedSnapshot | None]:
    """Return the task, and the snapshot if the run continues from it."""
    task = _task(as_started := _as_started(options, snapshot))
    if distributed.broadcast(snapshot is not None and resuming.continues(snapshot, task)):
        return task, snapshot
    return task if as_started == (afresh := _as_started(options, None)) else _task(afresh), None


def _as_started(options: TaskOptions, snapshot: LoadedSnapshot | None) -> TaskOptions:
    """A run keeps the defaults that it started with, even if a later release has other ones."""
    values = snapshot.defaults_for(options) if snapshot else {}
    if options.training.update.train_dtype == "auto":
        values["train_dtype"] = _chosen_dtype(options, snapshot)
    return updated(options, distributed.broadcast(values))


def _chosen_dtype(options: TaskOptions, snapshot: LoadedSnapshot | None) -> str:
    """A run keeps its first choice, so that it resumes exactly."""
    dtype = fastest = auto_dtype(choose_device(options.training.run))
    recorded = snapshot.fingerprint.options if snapshot and not snapshot.by_espnet1 else {}
    if recorded.get("train_dtype") in ("float32", "bfloat16"):
        dtype = recorded["train_dtype"]
    if dtype == "bfloat16" != fastest:
        logger.warning(
            "this run began in bfloat16, which is slow here; to go on faster, give "
            "--train-dtype float32 --on-change continue"
        )
    return dtype


def _describe_run(task: Task) -> None:
    """Write model.json, and hold the inputs unless the run has them from an earlier start."""
    folder, config, data = task.options.training.run.outdir, task.model_config(), task.data
    held, digests = RunInputs.beside(folder / MODEL_JSON), task.fingerprint.data
    if not (held and held.digests == digests):
        if rows := task.trained_rows():  # a run that goes on with other data has learnt both
            (rows | TrainedRows.beside(folder / MODEL_JSON) if held else rows).write(
                folder / MODEL_JSON
            )
        hold_inputs(folder, config, digests, data.train, data.valid)
    config.write(folder / MODEL_JSON)


def _broadcast_state(trainer: Trainer) -> None:
    if distributed.world_size() > 1:
        is_main = distributed.is_main_process()
        state = distributed.broadcast(trainer.state_dict() if is_main else {})
        if not is_main:
            trainer.load_state_dict(state)
