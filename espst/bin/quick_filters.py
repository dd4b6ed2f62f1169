"""Run the plain calls of Moses's filters without the parser, which takes longer than they do."""

import io
import re
import sys
from collections.abc import Sequence

from espst.base.lines import split_lines
from espst.base.system import end_quietly_on_a_closed_pipe
from espst.text.moses_scripts import FILTERS

_PLAIN_FLAGS = re.compile(r"( -l (?P<language>[a-z]+)| -q| -b| -threads [0-9]+)*")


def run_quickly(argv: Sequence[str]) -> bool:
    """Return False, with standard input still to be read, if the call needs the full command."""
    flags = _PLAIN_FLAGS.fullmatch("".join(f" {word}" for word in argv[1:]))
    if argv[0] not in FILTERS or not flags:
        return False
    raw = sys.stdin.buffer.read()
    text = raw.decode("utf-8-sig", "replace")
    if "\ufffd" in text or "\0" in text:  # another encoding, to be read or refused
        sys.stdin = io.TextIOWrapper(io.BytesIO(raw))
        return False
    lines = FILTERS[argv[0]](split_lines(text), flags["language"] or "en")
    end_quietly_on_a_closed_pipe()  # a reader such as `head` may stop early
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    return True
