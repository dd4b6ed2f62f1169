"""Run commands of ESPnet1, with the Python of its own venv.

usage: espnet1.py COMMAND ARGUMENT...     such as `st_trans --model ...`
       espnet1.py --batch FILE            a JSON list of such command lines, in one process
"""

import importlib
import json
import sys
from pathlib import Path
from unittest.mock import MagicMock

import torch


def adapt_to_new_torch() -> None:
    """The beamformer imports torchaudio, and snapshots hold arrays that torch now refuses."""
    sys.modules["torchaudio"] = MagicMock()
    load = torch.load
    torch.load = lambda *args, **kwargs: load(*args, **kwargs | {"weights_only": False})


def main() -> None:
    adapt_to_new_torch()
    words = sys.argv[1:]
    lines = json.loads(Path(words[1]).read_text()) if words[0] == "--batch" else [words]
    for command, *arguments in lines:
        print(command, *arguments, file=sys.stderr, flush=True)
        importlib.import_module(f"espnet.bin.{command}").main(arguments)


if __name__ == "__main__":
    main()
