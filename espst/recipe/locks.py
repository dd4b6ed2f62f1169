"""Keep two invocations of run.sh out of each other's way, and stop one's jobs with it.

run.sh opens the two files, so a lock lasts as long as the shell or any command that it started.
"""

import itertools
import logging
import math
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from espst.base.errors import InputError
from espst.base.paths import RUNNING_RECIPE
from espst.base.system import try_flock
from espst.recipe.description import Recipe

logger = logging.getLogger(__name__)

_DATA, _EXPERIMENT = 8, 9  # run.sh's file descriptors
_SECONDS_FOR_WORKERS = 5


def _try_lock(descriptor: int, exclusive: bool) -> bool:
    try:
        return try_flock(descriptor, exclusive)
    except OSError:
        logger.warning("exp: this file system has no locks; run one ./run.sh at a time")
        return True


def lock_experiment(recipe: Recipe) -> None:
    if not _try_lock(_EXPERIMENT, exclusive=True):
        raise InputError(
            f"another {recipe.script} is running {recipe['expdir']}; wait for it, which "
            f"`{recipe.script} --status` follows, or give another --tag"
        )


def lock_data(exclusive: bool) -> None:
    """Any number of experiments may read the data, but none while a stage writes it."""
    if not _try_lock(_DATA, exclusive):
        doing = "using the data that this stage would change" if exclusive else "preparing the data"
        raise InputError(f"another run.sh is {doing}; wait for it, or work in a copy of the recipe")


def is_locked(recipe: Recipe) -> bool:
    with Path(f"{recipe['state']}.lock").open("a+b") as file:
        return not _try_lock(file.fileno(), exclusive=False)


def stop_jobs(shell: int) -> None:
    """End what a stopping run.sh has started, and wait while a training writes its snapshot.

    Its commands pass the signal on to their own jobs. Any that they leave behind are ended last.
    """
    started = [own for own in psutil.Process(shell).children(recursive=True) if _is_job(own)]
    first = [own for own in started if _is_run_by_a_shell(own, shell)]
    for processes, seconds in ((first, None), (started, _SECONDS_FOR_WORKERS)):
        for process in processes:
            with suppress(psutil.Error):
                process.terminate()
        _wait(processes, seconds)


def _is_job(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        is_subshell = process.cmdline() == process.parent().cmdline()  # type: ignore[union-attr]
        return process.pid != os.getpid() and (is_subshell or RUNNING_RECIPE in process.environ())
    return False


def _is_run_by_a_shell(process: psutil.Process, shell: int) -> bool:
    with suppress(psutil.Error):
        above = itertools.takewhile(lambda own: own.pid != shell, process.parents())
        return all("python" not in Path(own.exe()).name.lower() for own in above)
    return False


def _wait(processes: list[psutil.Process], seconds: float | None) -> None:
    """A process that has ended stays a zombie, since its shell is waiting for this one."""
    deadline = time.monotonic() + (seconds or math.inf)
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
