"""Run commands on the device that ESPST_TEST_DEVICE names, or else on the simulated one.

They run in one process of their own, since registering a device cannot be undone.
"""

import contextlib
import io
import multiprocessing
import os
import traceback
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import torch

import simulated_device
from espst.bin import main
from espst.devices.capabilities import widest_float
from espst.training.extensions.figure_report import FigureReport
from espst.training.updater import Updater
from simulated_device import state

DEVICE = os.environ.get("ESPST_TEST_DEVICE", simulated_device.NAME)
IS_SIMULATED = DEVICE == simulated_device.NAME
_updates = []


class Outcome(NamedTuple):
    """`updates` has the waits of each update, and `waits` all of them, if they are simulated."""

    status: int
    printed: str
    updates: list
    waits: list


def _start():
    torch.set_num_threads(1)
    FigureReport._save_plot = lambda *_: None  # the plots are computed, but rendering is slow
    if not IS_SIMULATED:
        return
    simulated_device.install()
    update = Updater.update

    def counted(updater):
        before = len(state.waits)
        update(updater)
        _updates.append(state.waits[before:])

    Updater.update = counted


def _run(words, has_float64):
    state.waits, state.has_float64, _updates[:] = [], has_float64, []
    widest_float.cache_clear()
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stderr(printed), contextlib.redirect_stdout(printed):
        try:
            status = main.run(words)
        except Exception:
            status = traceback.print_exc(-6) or 1
    return Outcome(status, printed.buffer.getvalue().decode(), _updates, state.waits)


@contextlib.contextmanager
def runner():
    """Yield a function that runs a command. Without float64, the simulated device is like MPS."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start) as process:

        def run(*words, has_float64=True, succeeds=True):
            words = [*map(str, words), "--device", DEVICE]
            outcome = process.submit(_run, words, has_float64).result()
            assert (outcome.status == 0) == succeeds, outcome.printed
            return outcome

        yield run
