"""The one `train`: set a task up, start or resume it, and run."""

import logging
import re
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

import torch

import espst
from espst.base.background import in_background
from espst.base.device import choose_device
from espst.base.errors import InputError
from espst.models.description import FILE_NAME
from espst.tasks import resuming
from espst.tasks.assembly import assemble
from espst.tasks.options import TrainOptions
from espst.tasks.run_folder import locked
from espst.tasks.task import Task
from espst.training import distributed
from espst.training.randomness import seed_everything
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SECONDS_FOR_THE_FIRST = 5


def train(make_task: Callable[[], Task], options: TrainOptions) -> None:
    """Train, as one of the processes of a job if torchrun started this one."""
    with distributed.joined(choose_device(options.run.ngpu)), _one_voice():
        _train(make_task, options)


@contextmanager
def _one_voice() -> Iterator[None]:
    """Let a failure give one message, however many processes it reaches."""
    if not distributed.is_first():
        logging.getLogger("espst").setLevel(logging.WARNING)
    try:
        yield
    except (InputError, OSError):
        if not distributed.is_first():
            time.sleep(_SECONDS_FOR_THE_FIRST)  # if it fails too, the launcher ends this one
        raise
    except RuntimeError as error:
        if distributed.size() == 1 or not re.search("by peer|Broken pipe", str(error)):
            raise
        time.sleep(_SECONDS_FOR_THE_FIRST)
        raise InputError(
            "another process of the job has stopped; start the job again with --resume auto"
        ) from None


def _train(make_task: Callable[[], Task], options: TrainOptions) -> None:
    """Nothing in the output folder changes until every input has been accepted."""
    seed_everything(options.run.seed)
    with _held_messages() as held:
        task = make_task()
        trainer = assemble(task, options)
    if not distributed.is_first():
        if state := distributed.from_first(None):
            trainer.load_state_dict(state)
            trainer.run()
        return
    with locked(trainer.out):
        with _held_messages() as held_later:
            unfinished = _start(trainer, task, options)
        if distributed.size() > 1:
            distributed.from_first(trainer.state_dict() if unfinished else None)
        if not unfinished:
            logger.info(
                "%s: training is already finished, at epoch %d", trainer.out, trainer.updater.epoch
            )
            return
        _log_opening(trainer, task)
        for record in held + held_later:
            logger.handle(record)
        task.description.write(trainer.out / FILE_NAME)
        with in_background():
            trainer.run()
            ended = time.monotonic()
    _log_closing(trainer, time.monotonic() - ended)


def _start(trainer: Trainer, task: Task, options: TrainOptions) -> bool:
    """Bring the trainer and its folder to the starting point; say whether any training is left."""
    saved = resuming.snapshot_to_resume(options.run, task.identity)
    if saved is None:
        task.initialise()
        resuming.start_afresh(trainer.out)
        return True
    resuming.restore(trainer, saved, task)
    if trainer.stop_trigger(trainer):
        return False
    resuming.rewind_folder(trainer, saved, task)
    logger.info("resuming from %s, at iteration %d", saved.path, trainer.updater.iteration)
    return True


@contextmanager
def _held_messages() -> Iterator[list[logging.LogRecord]]:
    """Hold messages back, so that the log opens with the options and a refusal stands alone."""
    package, handler = logging.getLogger("espst"), BufferingHandler(capacity=1_000_000)
    package.addHandler(handler)
    package.propagate = False
    try:
        yield handler.buffer
    finally:
        package.removeHandler(handler)
        package.propagate = True


def _log_opening(trainer: Trainer, task: Task) -> None:
    options = (f"{k.replace('_', '-')}={v}" for k, v in sorted(task.identity.options.items()))
    text = textwrap.fill(
        " ".join(options),
        100,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    logger.info("options:\n  %s", text)
    count = sum(parameter.numel() for parameter in task.model.parameters())
    logger.info("parameters: %s", f"{count:,}")
    device, threads = trainer.updater.precision.device, torch.get_num_threads()
    logger.info(
        "espst %s, torch %s, on %s, %d threads",
        espst.__version__,
        torch.__version__,
        device,
        threads,
    )


def _log_closing(trainer: Trainer, waited: float) -> None:
    validation = trainer.seconds["validation"]
    logger.info(
        "training finished at epoch %d, in %.0f s; validation took %.1f s, "
        "and snapshots, plots and logs %.2f s",
        trainer.updater.epoch,
        trainer.elapsed_time,
        validation,
        sum(trainer.seconds.values()) - validation + waited,
    )
