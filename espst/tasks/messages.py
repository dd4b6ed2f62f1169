"""What a training run prints before it starts, when it ends and when it fails."""

import logging
import re
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

import torch

import espst
from espst.base.errors import InputError
from espst.base.paths import running_state
from espst.tasks.task import Task
from espst.training import distributed
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SECONDS_FOR_MAIN_PROCESS = 5


@contextmanager
def report_errors_once() -> Iterator[None]:
    """Let a failure give one message, however many processes it reaches."""
    if not distributed.is_main_process():
        logging.getLogger("espst").setLevel(logging.WARNING)
    try:
        yield
    except (InputError, OSError):
        if not distributed.is_main_process():
            time.sleep(_SECONDS_FOR_MAIN_PROCESS)  # if it fails too, the launcher ends this one
        raise
    except RuntimeError as error:
        if distributed.world_size() == 1 or not re.search("by peer|Broken pipe", str(error)):
            raise
        time.sleep(_SECONDS_FOR_MAIN_PROCESS)
        raise InputError(
            "another process of the job has stopped; start the job again with --resume auto"
        ) from None


@contextmanager
def held_messages() -> Iterator[list[logging.LogRecord]]:
    """Hold messages back, so that the log opens with the options and a refusal stands alone."""
    package, handler = logging.getLogger("espst"), BufferingHandler(capacity=1_000_000)
    package.addHandler(handler)
    package.propagate = False
    try:
        yield handler.buffer
    finally:
        package.removeHandler(handler)
        package.propagate = True


def log_opening(trainer: Trainer, task: Task, held: list[logging.LogRecord]) -> None:
    options = (f"{k.replace('_', '-')}={v}" for k, v in sorted(task.fingerprint.options.items()))
    text = textwrap.fill(
        " ".join(options),
        100,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    # A recipe's launcher keeps comments off the screen.
    logger.info("%s", textwrap.indent(f"options:\n  {text}", "# " if running_state() else ""))
    count = sum(parameter.numel() for parameter in task.model.parameters())
    logger.info("parameters: %s", f"{count:,}")
    versions = f"espst {espst.__version__}, torch {torch.__version__}"
    device, threads = trainer.updater.precision.device, torch.get_num_threads()
    logger.info("%s, on %s, %d threads", versions, device, threads)
    for record in held:
        logger.handle(record)


def why_finished(trainer: Trainer, task: Task) -> str:
    stopping, epoch = task.options.effective_training().stopping, trainer.updater.epoch
    if reason := trainer.stop_reason:
        return f"having been stopped at epoch {epoch} ({reason}); to go on, change epochs"
    if epoch >= stopping.epochs:
        return f"at epoch {epoch}"
    return (
        f"having stopped early at epoch {epoch} of {stopping.epochs}; to go on, raise patience "
        f"above {stopping.patience}, or set it to 0"
    )


def log_already_finished(trainer: Trainer, task: Task) -> None:
    logger.info("%s: training is already finished, %s", trainer.out, why_finished(trainer, task))


def log_closing(trainer: Trainer, waited: float) -> None:
    validation = trainer.seconds.get("validation", 0)
    logger.info(
        "training finished at epoch %d, in %.0f s; validation took %.1f s, "
        "and snapshots, plots and logs %.2f s",
        trainer.updater.epoch,
        trainer.elapsed_time,
        validation,
        sum(trainer.seconds.values()) - validation + waited,
    )
