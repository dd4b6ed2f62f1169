"""What the enhancer's task and the joint ones both take from their options."""

import functools
from pathlib import Path
from typing import Any

from espst.audio.fbank import FbankOptions
from espst.base.errors import InputError
from espst.kaldi.config import read_config
from espst.models.enhancement.enhancer import Enhancer
from espst.models.enhancement.filterbank import check_differentiable
from espst.models.enhancement.trained import load_enhancer
from espst.tasks.enhancement.adversary import AdversarialUpdater, Adversary
from espst.training.updater import Updater


def read_fbank(path: Path | None) -> FbankOptions:
    options = read_config(FbankOptions, path) if path else FbankOptions(num_mel_bins=80)
    check_differentiable(options, path)
    return options


def start_enhancer(enhancer: Enhancer | None, path: Path | None) -> None:
    if enhancer is None or path is None:
        return
    try:
        enhancer.load_state_dict(load_enhancer(path).state_dict())
    except RuntimeError:
        raise InputError(
            f"{path}: its enhancer has another size; give the same enhancer-layers and -units"
        ) from None


def updater_for(loss_func: Any, adversary: Adversary | None) -> Any:
    kind = functools.partial(AdversarialUpdater, adversary) if adversary else Updater
    return functools.partial(kind, loss_func=loss_func)
