"""Start parts of a model from another model's weights, and freeze parts."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from espst.base.checkpoint import Weights
from espst.base.errors import InputError, first_few
from espst.models.description import FILE_NAME, Description
from espst.models.from_lm import copy_language_model
from espst.models.seq2seq import Seq2Seq
from espst.models.trained import load_language_model, read_weights
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_ROW_PER_TOKEN = re.compile(r"(embed\.0|embed(_mt)?|output_layer|output|ctc_lo)\.(weight|bias)$")


def transfer(model: Seq2Seq, dictionary: Dictionary, donor: Path, prefixes: Sequence[str]) -> None:
    """Copy the parts that the prefixes name, such as `encoder.encoders`."""
    ours, theirs = model.state_dict(), read_weights(donor)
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


def transfer_decoder(
    model: Seq2Seq, dictionary: Dictionary, donor: Path, prefixes: Sequence[str]
) -> None:
    """As `transfer`, but a language model fills the whole decoder, whatever the prefixes."""
    description = donor.parent / FILE_NAME
    if not (description.is_file() and Description.read(description).is_language_model):
        transfer(model, dictionary, donor, prefixes)
        return
    source = load_language_model(donor, dictionary)
    if model.parts.decoder is None:
        raise InputError(f"{donor}: the model has no decoder to start; give an mtlalpha below 1")
    try:
        copy_language_model(source, model.parts.decoder)
    except InputError as error:
        raise InputError(f"{donor}: cannot start this decoder: {error}") from None
    logger.info("took the decoder from the language model %s", donor)


def freeze(model: Seq2Seq, prefixes: Sequence[str]) -> None:
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for prefix in prefixes:
        if not (names := _under(prefix, parameters)):
            raise InputError(f"--freeze-mods: {_no_such_part(prefix, parameters)}")
        for name in names:
            parameters[name].requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise InputError("--freeze-mods: leaves nothing to train; name fewer parts")


def _no_such_part(prefix: str, names: Iterable[str]) -> str:
    parts = dict.fromkeys(".".join(name.split(".")[:2]) for name in names)
    return f"the prefix {prefix!r} matches no part of the model; choose from {', '.join(parts)}"


def _under(prefix: str, names: Iterable[str]) -> list[str]:
    """Match whole components, so that `decoder` does not take in `decoder_asr`."""
    return [name for name in names if f"{name}.".startswith(f"{prefix.rstrip('.')}.")]


def _part(prefix: str, ours: Weights, theirs: Weights, donor: Path) -> Weights:
    names = _under(prefix, ours)
    if not names:
        raise InputError(
            f"{donor}: in --enc-init-mods or --dec-init-mods, {_no_such_part(prefix, ours)}"
        )
    if missing := [name for name in names if name not in theirs]:
        raise InputError(f"{donor}: lacks {first_few(missing, 2)}; narrow the prefix {prefix!r}")
    if extra := [name for name in _under(prefix, theirs) if name not in ours]:
        logger.warning("%s: this model has no place for %s", donor, first_few(extra, 2))
    return {name: theirs[name] for name in names}


def _check_vocabulary(moved: Weights, ours: Weights, dictionary: Dictionary, donor: Path) -> None:
    names = [
        name for name in moved if _ROW_PER_TOKEN.search(name) and len(ours[name]) == len(dictionary)
    ]
    description = donor.parent / FILE_NAME
    differs = any(len(moved[name]) != len(ours[name]) for name in names)
    if names and description.is_file():
        differs |= Description.read(description).dictionary.tokens != dictionary.tokens
    if differs:
        raise InputError(
            f"{donor}: was trained with another vocabulary, so {names[0]} would be meaningless; "
            "use its dictionary, or leave the embedding and output layers out of the prefixes"
        )
