"""The `espst` command. Every other command is one of its names.

`st_train.py`, `utils/dump.sh` and `espst dump` all come here. This module imports next to nothing,
because some recipes start a Moses filter several times for each utterance.
"""

import os
import sys
from collections.abc import Sequence

from espst.base import system


def run(argv: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    from espst.bin import dispatch

    return dispatch.run(argv)


def _enter(*command: str) -> None:
    system.prepare_process()
    argv = [*command, *system.command_line()]
    if argv and argv[0].endswith((".perl", ".pl")):
        from espst.bin.quick_filters import run_quickly

        if run_quickly(argv):
            return
    sys.exit(run(argv))


def main() -> None:
    _enter()


def by_name() -> None:
    """Run the command whose name the program was installed under."""
    _enter(os.path.basename(sys.argv[0]))  # noqa: PTH119, since pathlib is slow to import
