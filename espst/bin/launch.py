"""Start a process for each GPU of this machine, by torchrun's own agent."""

import logging
import os
import sys
import uuid
from collections.abc import Callable
from typing import Any

from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from espst.bin.dispatch import guarded


def _work(name: str, command: Callable[[Any], None], options: Any) -> None:
    if status := guarded(name, lambda: command(options)):
        sys.exit(status)


def launch(count: int, command: Callable[[Any], None], options: Any) -> None:
    """Each process reports its own errors, so the agent's accounts of them are left out."""
    # After a signal, the processes finish any validation before they write their snapshot.
    os.environ.setdefault("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "3600")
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
    try:
        elastic_launch(config, _work)(f"{command.__name__}.py", command, options)
    except SignalException as stop:
        sys.exit(128 + stop.sigval)
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        if isinstance(failure.message, dict) or failure.exitcode < 0:  # a crash, not a refusal
            print(f"process {rank} failed: {error}", file=sys.stderr)
        sys.exit(1)
