"""The `espst` command. Every other command is one of its names.

`st_train.py`, `utils/dump.sh` and `espst dump` all come here. A command's module is imported
only when it is called, and imports torch only after parsing, so that --help is quick.
"""

import importlib
import logging
import os
import sys
import typing
from collections.abc import Sequence
from typing import NamedTuple

from tqdm import tqdm

import espst
from espst.base.errors import InputError, suggestion
from espst.bin.parser import UsageError, parse


class Command(NamedTuple):
    """The function of that name, less its extension, in `espst.bin.MODULE`."""

    module: str
    summary: str
    takes_config: bool = False


COMMANDS = {
    "st_train.py": Command("models", "Train a speech translation model", takes_config=True),
    "st_trans.py": Command("models", "Translate a data.json", takes_config=True),
    "average_checkpoints.py": Command("models", "Average the best or the last snapshots"),
    "score_bleu.sh": Command("models", "Score a decoding folder: BLEU, chrF and TER"),
    "validate_data_dir.sh": Command("data_dirs", "Check that a data directory's tables agree"),
    "fix_data_dir.sh": Command("data_dirs", "Sort the tables and drop incomplete utterances"),
    "subset_data_dir.sh": Command("data_dirs", "Take the first or the last utterances"),
    "remove_longshortdata.sh": Command("data_dirs", "Drop utterances by their length"),
    "perturb_speed": Command("data_dirs", "Copy a data directory at several speeds"),
    "make_fbank.sh": Command("features", "Compute Kaldi's filterbank features"),
    "compute-cmvn-stats": Command("features", "Compute the mean and variance of features"),
    "dump.sh": Command("features", "Normalise features and store them for training"),
    "tokenize_text": Command("texts", "Tokenise a text table as Moses does"),
    "make_dict": Command("texts", "Make a dictionary of characters or SentencePiece pieces"),
    "data2json.sh": Command("texts", "Make a data.json"),
    "update_json.sh": Command("texts", "Add transcripts to a data.json"),
    "splitjson.py": Command("texts", "Split a data.json for parallel decoding"),
    "run.pl": Command("recipes", "Run a command, or an array of them, with a log each"),
    "utils_dir": Command("recipes", "Print the folder of the recipe body and these commands"),
    "count_gpus": Command("recipes", "Print the number of GPUs that PyTorch can use"),
}


def _function_name(name: str) -> str:
    return name.partition(".")[0].replace("-", "_")


def _listing() -> str:
    rows = (f"  {name:<26}{command.summary}" for name, command in COMMANDS.items())
    return "\n".join(
        [
            "usage: espst COMMAND [--help] ...",
            "",
            "The extension may be left out, as in `espst st_train`.",
            "",
            *rows,
        ]
    )


class _Messages(logging.Handler):
    """Writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "WARNING: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), sys.stderr)


def _call(name: str, argv: Sequence[str]) -> None:
    command = COMMANDS[name]
    function = getattr(importlib.import_module(f"espst.bin.{command.module}"), _function_name(name))
    hints = typing.get_type_hints(function)
    if "options" in hints:
        function(parse(hints["options"], argv, name, command.summary, command.takes_config))
    else:
        function(argv)


def run(argv: Sequence[str]) -> int:
    """Run a command, and return its exit status. Bad input gets one line, not a traceback."""
    if not argv or argv[0] in ("-h", "--help", "--version"):
        print(espst.__version__ if "--version" in argv else _listing())
        return 0
    name = next((n for n in COMMANDS if _function_name(n) == _function_name(argv[0])), None)
    handler = _Messages()
    logging.getLogger().addHandler(handler)
    logging.getLogger("espst").setLevel(logging.INFO)
    try:
        if name is None:
            hint = suggestion(argv[0], COMMANDS) or "; run `espst` for the list"
            raise UsageError(f"unknown command {argv[0]!r}{hint}")
        _call(name, argv[1:])
    except (InputError, OSError) as error:
        print(f"{name or 'espst'}: error: {_describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    finally:
        logging.getLogger().removeHandler(handler)
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _enter(*command: str) -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Kaldi's recipes set LC_ALL=C, yet paths and texts are UTF-8. Only a restart can say so.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    sys.exit(run([*command, *sys.argv[1:]]))


def main() -> None:
    _enter()


def st_train() -> None:
    _enter("st_train")


def st_trans() -> None:
    _enter("st_trans")
