"""Transfer learning: initialise parts of a model from another's weights, and freeze parts."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from torch import Tensor

from espst.base.checkpoint import Weights
from espst.base.errors import InputError, first_few
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.decoder_from_lm import copy_language_model
from espst.models.loading import load_language_model, read_model_config, read_weights
from espst.models.locating import model_file
from espst.models.seq2seq import Seq2Seq
from espst.nets.rnn_decoder import RnnDecoder
from espst.nets.transformer import Decoder
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_Vocabularies = tuple[Dictionary | None, Dictionary | None]  # ours, and the donor's

_ROW_PER_TOKEN = re.compile(
    r"(embed\.0|embed(_mt)?|output_layer|output|ctc_lo)\.(weight|bias|codes)$"
)
_OF_THE_TARGET = re.compile(r"(dec|decoder|ctc_target)\.")
_COLUMN_PER_TOKEN = "conditioning_layer.weight"
# The names that an ST model has for the parts of the other two.
_ROLES: dict[tuple[str | None, str], str] = {
    ("asr", "decoder"): "decoder_asr",
    ("asr", "dec"): "dec_asr",
    ("asr", "att"): "att_asr",
    ("mt", "encoder"): "encoder_upper",
    ("mt", "enc"): "enc_mt",
    ("mt", "embed"): "embed_mt",
}


def transfer(model: Seq2Seq, own: ModelConfig, donor: Path, prefixes: Sequence[str]) -> None:
    """Copy the parts that the prefixes name, as `encoder.encoders` or as `OURS=THEIRS`."""
    ours, theirs = model.state_dict(), read_weights(donor)
    sources: dict[str, str] = {}
    if not prefixes:
        raise InputError(f"{donor}: name the parts to take, by --enc-init-mods or --dec-init-mods")
    for prefix in prefixes:
        part = _part(prefix, ours, theirs, donor)
        size = sum(theirs[name].numel() for name in part.values())
        logger.info("took %s from %s: %d tensors, %d numbers", prefix, donor, len(part), size)
        sources |= part
    moved = {name: theirs[source] for name, source in sources.items()}
    for name in filter(_ROW_PER_TOKEN.search, sources):
        vocabularies = _vocabularies(name, sources[name], own, donor)
        moved[name] = _by_token(name, moved[name], ours[name], vocabularies, donor)
    for name in (name for name in sources if name.endswith(_COLUMN_PER_TOKEN)):
        vocabularies = _vocabularies("ctc.", "ctc.", own, donor)
        moved[name] = _by_token(name, moved[name].T, ours[name].T, vocabularies, donor).T
    if unlike := [name for name in moved if moved[name].shape != ours[name].shape]:
        raise InputError(
            f"{donor}: {unlike[0]} has the shape {list(moved[unlike[0]].shape)} there and "
            f"{list(ours[unlike[0]].shape)} here; give both models the same sizes"
        )
    model.load_state_dict(moved, strict=False)
    if lost := [
        name
        for name in moved
        if not ours[name].allclose(moved[name].to(ours[name]), equal_nan=True)
    ]:
        logger.warning("%s: %s is tied to another weight here, which replaces it", donor, lost[0])


def transfer_whole(model: Seq2Seq, own: ModelConfig, donor: Path, but: str = "") -> None:
    parts = dict.fromkeys(name.partition(".")[0] for name in model.state_dict())
    transfer(model, own, donor, [part for part in parts if part != but])


def transfer_shared(model: Seq2Seq, own: ModelConfig, donor: Path) -> None:
    """Copy each part whose role the donor has too, whatever the task of either."""
    their_task = read_model_config(donor)[0].task
    ours, theirs = (
        {_ROLES.get((task, part), part): part for part in (n.partition(".")[0] for n in weights)}
        for task, weights in ((model.task, model.state_dict()), (their_task, read_weights(donor)))
    )
    if not (shared := [f"{part}={theirs[role]}" for role, part in ours.items() if role in theirs]):
        raise InputError(f"--init: {donor} has no part in common with this model; give another")
    transfer(model, own, donor, shared)


def transfer_decoder(
    model: Seq2Seq, own: ModelConfig, donor: Path, prefixes: Sequence[str]
) -> None:
    """As `transfer`, but a language model initialises the whole decoder, whatever the prefixes."""
    path = model_file(donor).with_name(MODEL_JSON)
    if not (path.is_file() and ModelConfig.read(path).is_language_model):
        transfer(model, own, donor, prefixes)
        return
    source = load_language_model(donor, own.dictionary)
    if not isinstance(model.parts.decoder, Decoder | RnnDecoder):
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
    """Return the names under a prefix, by whole components: `decoder` excludes `decoder_asr`."""
    return [name for name in names if f"{name}.".startswith(f"{prefix.rstrip('.')}.")]


def _part(mapping: str, ours: Weights, theirs: Weights, donor: Path) -> dict[str, str]:
    """Map each of our tensor names under one prefix to the donor's name for it."""
    prefix, renamed, there = (side.strip().rstrip(".") for side in mapping.partition("="))
    there = there if renamed else prefix
    names = {name: f"{there}{name[len(prefix) :]}".lstrip(".") for name in _under(prefix, ours)}
    if not names:
        raise InputError(
            f"{donor}: in --enc-init-mods or --dec-init-mods, {_no_such_part(prefix, ours)}"
        )
    if missing := [name for name in names.values() if name not in theirs]:
        raise InputError(
            f"{donor}: lacks {first_few(missing, 2)}; narrow the prefix {prefix!r}, "
            f"or give its name there as {prefix}=NAME"
        )
    if extra := sorted(set(_under(there, theirs)) - set(names.values())):
        logger.warning("%s: this model has no place for %s", donor, first_few(extra, 2))
    return names


def _vocabulary(config: ModelConfig, name: str) -> Dictionary | None:
    """Return the dictionary that indexes a tensor's rows, or None for features or if unknown."""
    if _OF_THE_TARGET.match(name):
        return config.dictionary
    if not name.startswith(("encoder.", "embed.")):
        return config.source or config.dictionary
    shared = config.features == len(config.dictionary)
    reads_text = config.arguments.get("espst_task", "mt") == "mt"
    source = config.source or (config.dictionary if shared else None)
    return source if reads_text else None


def _vocabularies(name: str, there: str, own: ModelConfig, donor: Path) -> _Vocabularies:
    ours, path = _vocabulary(own, name), model_file(donor).with_name(MODEL_JSON)
    return ours, _vocabulary(ModelConfig.read(path), there) if ours and path.is_file() else None


def _by_token(
    name: str, rows: Tensor, fresh: Tensor, vocabularies: _Vocabularies, donor: Path
) -> Tensor:
    """Arrange the donor's rows by our dictionary. A token that it lacks keeps its fresh row."""
    ours, theirs = vocabularies
    if ours and not theirs and len(rows) != len(fresh):
        raise InputError(
            f"{donor}: was trained with another vocabulary, so {name} would be meaningless; put "
            f"its {MODEL_JSON} beside it, or leave that layer out of the prefixes"
        )
    if not (ours and theirs) or ours.tokens == theirs.tokens or rows.shape[1:] != fresh.shape[1:]:
        return rows
    shared = [token for token in ours.tokens if token in theirs.ids]
    arranged = fresh.clone()
    arranged[[ours.ids[own] for own in shared]] = rows[[theirs.ids[own] for own in shared]].to(
        fresh
    )
    if name.endswith("weight"):
        logger.info("%s keeps the rows of %d of its %d tokens", name, len(shared), len(ours))
    return arranged
