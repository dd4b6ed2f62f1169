"""Decide whether a new recipe starts from a pretrained speech encoder."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import psutil

from espst.audio.vad import suitable_vad
from espst.base.errors import InputError
from espst.corpus.measuring import MeasuredEntry, some_clips

ENCODER, LAYER, WIDTH = "facebook/w2v-bert-2.0", 14, 2048
WEIGHTS_A_LAYER, FRAMES_A_SECOND = 24e6, 50

_MOST_HOURS, _LEAST_MEMORY = 2, 6e9
_INSTALL = 'in espst\'s folder, run: pip install ".[hf]"'


class Start(NamedTuple):
    """`missed` says why the encoder is not used, if it would have helped."""

    is_pretrained: bool
    missed: str = ""


def choose_start(asked: str, train: Sequence[MeasuredEntry]) -> Start:
    is_installed = find_spec("transformers") is not None
    if asked == "w2v-bert" and not is_installed:
        raise InputError(f"--pretrained needs the extra `hf`; {_INSTALL}")
    if asked != "auto":
        return Start(asked != "none")
    is_small = sum(one.seconds for one in train) < 3600 * _MOST_HOURS
    is_transcribed = 4 * sum(bool(one.entry.transcript) for one in train) >= len(train)
    if not (is_small and is_transcribed and suitable_vad(some_clips(train)) == "silero"):
        return Start(False)
    if psutil.virtual_memory().total < _LEAST_MEMORY:
        return Start(False, f"it needs a machine with {_LEAST_MEMORY / 1e9:.0f} GB of memory")
    return Start(True) if is_installed else Start(False, f"to get it, {_INSTALL}")
