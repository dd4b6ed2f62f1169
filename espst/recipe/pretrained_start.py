"""Decide whether a new recipe starts from a pretrained speech encoder."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import psutil

from espst.audio.vad_choice import vad_for_utterances
from espst.base.errors import InputError
from espst.corpus.measuring import MeasuredEntry
from espst.kaldi.datadir import Segment
from espst.recipe.sizing import LEAST_TRANSCRIBED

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
    entries = [one.entry for one in train]
    sounds = ((e.audio, e.channel, Segment(e.audio, e.start, e.end)) for e in entries)
    is_small = sum(one.seconds for one in train) < 3600 * _MOST_HOURS
    is_transcribed = sum(bool(e.transcript) for e in entries) >= LEAST_TRANSCRIBED * len(train)
    if not (is_small and is_transcribed and vad_for_utterances(sounds) == "silero"):
        return Start(False)
    if psutil.virtual_memory().total < _LEAST_MEMORY:
        return Start(False, f"it needs a machine with {_LEAST_MEMORY / 1e9:.0f} GB of memory")
    return Start(True) if is_installed else Start(False, f"to get it, {_INSTALL}")


def check_translator(name: str, is_joined: bool, has_donor: bool) -> None:
    if has_donor or not is_joined:
        raise InputError(
            "--translator needs transcripts and translations, and no --from; remove it"
        )
    from espst.pretrained.loading import TEXT_KINDS, read_settings

    read_settings(name, TEXT_KINDS)
