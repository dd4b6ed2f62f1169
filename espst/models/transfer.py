"""Start parts of a model from another model's weights: `--enc-init` and `--dec-init`."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from torch import nn

from espst.base.checkpoint import Weights, load_weights
from espst.base.errors import InputError, first_few
from espst.models.description import FILE_NAME, Description
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_ROW_PER_TOKEN = re.compile(r"\.(embed\.0|output_layer|ctc_lo)\.")


def transfer(
    model: nn.Module, dictionary: Dictionary, donor: Path, prefixes: Sequence[str]
) -> None:
    """Copy the parts that the prefixes name, such as `encoder.encoders`."""
    ours, theirs = model.state_dict(), load_weights(donor)
    moved: Weights = {}
    if not prefixes:
        raise InputError(
            f"{donor}: say which parts to take, with --enc-init-mods or --dec-init-mods"
        )
    for prefix in prefixes:
        part = _part(prefix, ours, theirs, donor)
        size = sum(tensor.numel() for tensor in part.values())
        logger.info("took %s from %s: %d tensors, %d numbers", prefix, donor, len(part), size)
        moved |= part
    _check_vocabulary(moved, ours, dictionary, donor)
    if unlike := [name for name in moved if moved[name].shape != ours[name].shape]:
        raise InputError(
            f"{donor}: {unlike[0]} has the shape {list(moved[unlike[0]].shape)} there and "
            f"{list(ours[unlike[0]].shape)} here; give both models the same sizes"
        )
    model.load_state_dict(moved, strict=False)


def _under(prefix: str, names: Iterable[str]) -> list[str]:
    """Match whole components, so that `decoder` does not take in `decoder_asr`."""
    return [name for name in names if f"{name}.".startswith(f"{prefix.rstrip('.')}.")]


def _part(prefix: str, ours: Weights, theirs: Weights, donor: Path) -> Weights:
    names = _under(prefix, ours)
    if not names:
        parts = dict.fromkeys(".".join(name.split(".")[:2]) for name in ours)
        raise InputError(
            f"{donor}: the prefix {prefix!r} matches no part of the model; choose "
            f"--enc-init-mods and --dec-init-mods from {', '.join(parts)}"
        )
    if missing := [name for name in names if name not in theirs]:
        raise InputError(f"{donor}: lacks {first_few(missing, 2)}; narrow the prefix {prefix!r}")
    if extra := [name for name in _under(prefix, theirs) if name not in ours]:
        logger.warning("%s: this model has no place for %s", donor, first_few(extra, 2))
    return {name: theirs[name] for name in names}


def _check_vocabulary(moved: Weights, ours: Weights, dictionary: Dictionary, donor: Path) -> None:
    names = [name for name in moved if _ROW_PER_TOKEN.search(name)]
    description = donor.parent / FILE_NAME
    differs = any(len(moved[name]) != len(ours[name]) for name in names)
    if names and description.is_file():
        differs |= Description.read(description).dictionary.tokens != dictionary.tokens
    if differs:
        raise InputError(
            f"{donor}: was trained with another vocabulary, so {names[0]} would be meaningless; "
            "use its dictionary, or leave the embedding and output layers out of the prefixes"
        )
