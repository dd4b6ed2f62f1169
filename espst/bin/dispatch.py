"""Find a command by its name, run it, and report its errors.

A command's module is imported only when it is called, and imports torch only after parsing, so
that --help is quick.
"""

import importlib
import logging
import os
import sys
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import espst
from espst.base.errors import InputError, error_message, is_out_of_memory, suggestion
from espst.bin.commands import COMMANDS, EVERYDAY, SECTIONS
from espst.bin.parser import UsageError, parse


def _function_name(name: str) -> str:
    return name.partition(".")[0].replace("-", "_")


def _listing(sections: Mapping[str, Iterable[str]], ending: str) -> str:
    lines = ["usage: espst COMMAND [--help] ..."]
    width = max(len(name) for names in sections.values() for name in names)
    for title, names in sections.items():
        lines += ["", f"{title}:", *(f"  {n:<{width}}  {COMMANDS[n].summary}" for n in names)]
    return "\n".join([*lines, "", ending])


def _help(flag: str) -> str:
    if flag != "--help-all":
        return _listing(EVERYDAY, "`espst --help-all` also lists the tools that recipes call.")
    every = {t: [n for n in COMMANDS if COMMANDS[n].module in own] for t, own in SECTIONS.items()}
    return _listing(every, "A command's extension may be left out, as in `espst st_train`.")


class _Messages(logging.Handler):
    """Writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # a third of the start-up time, which quiet filters need not pay

        prefix = "WARNING: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), sys.stderr)


def _function(name: str) -> Any:
    module = importlib.import_module(f"espst.bin.{COMMANDS[name].module}")
    return getattr(module, _function_name(name))


def options_of(name: str) -> Any:
    """Return a command's options class, or None if it parses its own arguments."""
    return typing.get_type_hints(_function(name)).get("options")


def parse_command(name: str, argv: Sequence[str]) -> Any:
    """Return what a command's function takes: its options, or its arguments as they are."""
    examples = (f"example: espst {name} {own[name]}" for own in EVERYDAY.values() if own.get(name))
    description = "\n\n".join([COMMANDS[name].summary, *examples])
    takes_config = name.endswith(("_train.py", "_trans.py", "_recog.py", "_decode.py"))
    cls = options_of(name)
    return parse(cls, argv, name, description, takes_config) if cls else argv


def _call(name: str, argv: Sequence[str]) -> None:
    _function(name)(parse_command(name, argv))


def run(argv: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    if (first := argv[0] if argv else "--help") in ("-h", "--help", "--help-all", "--version"):
        print(espst.__version__ if first == "--version" else _help(first))
        return 0
    name = next((n for n in COMMANDS if _function_name(n) == _function_name(argv[0])), None)
    return guarded(name or "espst", lambda: _call(name, argv[1:]) if name else _unknown(argv[0]))


def _unknown(word: str) -> None:
    hint = suggestion(word, COMMANDS) or "; run `espst --help-all` for the list"
    raise UsageError(f"unknown command {word!r}{hint}")


def guarded(name: str, work: Callable[[], None]) -> int:
    """Return an exit status. Messages go to standard error, and bad input gets no traceback."""
    handler = _Messages()
    logging.getLogger().addHandler(handler)
    logging.getLogger("espst").setLevel(logging.INFO)
    try:
        work()
    except BrokenPipeError:  # the reader, such as `head`, has what it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"{name}: error: {error_message(error)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        print(f"{name}: error: memory ran out; check the sizes given", file=sys.stderr)
        return 1
    finally:
        logging.getLogger().removeHandler(handler)
    return 0
