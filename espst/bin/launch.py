"""Start a process for each GPU of this machine, by torchrun's own agent."""

import logging
import multiprocessing
import os
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from espst.base.signals import forwarding_stops
from espst.bin.dispatch import guarded


def _work(name: str, command: Callable[[Any], None], options: Any) -> None:
    if status := guarded(name, lambda: command(options)):
        sys.exit(status)


def _signal_processes(number: int) -> None:
    for process in multiprocessing.active_children():
        with suppress(ProcessLookupError):
            os.kill(cast(int, process.pid), number)


def launch(count: int, command: Callable[[Any], None], options: Any) -> None:
    """Each process reports its own errors, so the agent's accounts of them are left out."""
    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=count,
        run_id=uuid.uuid4().hex,
        rdzv_backend="c10d",
        rdzv_endpoint="127.0.0.1:0",
        local_addr="127.0.0.1",
        max_restarts=0,
    )
    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)
    # In the main thread the agent would take the signals, and kill the processes 30 s after one.
    # They may need longer, since they finish any validation before they write their snapshot.
    try:
        with forwarding_stops(_signal_processes), ThreadPoolExecutor(1) as thread:
            thread.submit(
                elastic_launch(config, _work), f"{command.__name__}.py", command, options
            ).result()
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        if isinstance(failure.message, dict) or failure.exitcode < 0:  # a crash, not a refusal
            print(f"process {rank} failed: {error}", file=sys.stderr)
        sys.exit(max(failure.exitcode, 1))
