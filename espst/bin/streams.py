"""Standard input and output for the commands that are filters."""

import sys
from collections.abc import Iterable
from pathlib import Path

from espst.base.lines import split_lines
from espst.base.reading import decode
from espst.base.writing import write_text


def read_lines(path: Path | None = None) -> list[str]:
    """Read a file, or standard input."""
    piped = path is None or str(path) == "-"
    raw = sys.stdin.buffer.read() if path is None or piped else path.read_bytes()
    return split_lines(decode(raw, "standard input" if piped else path))


def print_lines(lines: Iterable[str]) -> None:
    """Print all of them or, if making one fails, none."""
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def write_lines(path: Path | None, lines: Iterable[str]) -> None:
    """Write a file, or standard output."""
    if path is None or str(path) == "-":
        print_lines(lines)
    else:
        write_text(path, "".join(f"{line}\n" for line in lines))
