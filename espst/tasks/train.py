"""Train any task: build it, resume it, broadcast its state to the other processes, and run."""

import time

from espst.base.background import background_writes
from espst.base.options import updated
from espst.devices.selection import choose_device
from espst.models.config import MODEL_JSON
from espst.tasks import messages, resuming
from espst.tasks.assembly import assemble
from espst.tasks.options import TaskOptions
from espst.tasks.resuming import LoadedSnapshot
from espst.tasks.run_folder import locked
from espst.tasks.task import Task
from espst.training import distributed
from espst.training.randomness import seed_everything
from espst.training.trainer import Trainer


def train(task_class: type[Task], options: TaskOptions) -> None:
    """No file of an earlier run changes until every input has been accepted."""
    run, is_main = options.training.run, distributed.is_main_process
    with (
        distributed.process_group(choose_device(run.ngpu)),
        messages.report_errors_once(),
        locked(run.outdir),
    ):
        with messages.held_messages() as held:
            snapshot = resuming.find_snapshot(options) if is_main() else None
            task, snapshot = _build(task_class, options, snapshot)
            trainer = assemble(task)
            unfinished = is_main() and resuming.start(trainer, task, snapshot)
            del snapshot  # it is three times the size of the model
        if not distributed.broadcast(unfinished):
            messages.log_already_finished(trainer)
            return
        _broadcast_state(trainer)
        if is_main():
            messages.log_opening(trainer, task, held)
            task.model_config().write(trainer.out / MODEL_JSON)
        with background_writes():
            trainer.run()
            ended = time.monotonic()
        messages.log_closing(trainer, time.monotonic() - ended)


def _build(
    task_class: type[Task], options: TaskOptions, snapshot: LoadedSnapshot | None
) -> tuple[Task, LoadedSnapshot | None]:
    """Return the task, and the snapshot if the run continues from it.

    A run keeps the defaults that it started with, even if a later release has other ones.
    """

    def seeded_task(options: TaskOptions) -> Task:
        seed_everything(options.training.run.seed)
        return task_class(options)

    defaults = distributed.broadcast(snapshot.defaults_for(options) if snapshot else {})
    task = seeded_task(as_started := updated(options, defaults))
    if distributed.broadcast(snapshot is not None and resuming.continues(snapshot, task)):
        return task, snapshot
    return task if as_started == options else seeded_task(options), None


def _broadcast_state(trainer: Trainer) -> None:
    if distributed.world_size() > 1:
        is_main = distributed.is_main_process()
        state = distributed.broadcast(trainer.state_dict() if is_main else {})
        if not is_main:
            trainer.load_state_dict(state)
