"""What model.json keeps of pretrained models, and the options that follow from using one."""

import json
from collections.abc import Mapping
from typing import Any

from espst.base.errors import InputError
from espst.base.options import build
from espst.models.network_options import NetworkOptions
from espst.pretrained.ctc_model import ctc_settings
from espst.pretrained.encoder import encoder_settings
from espst.pretrained.loading import KINDS, TEXT_KINDS, known_config, loading_errors, read_settings
from espst.pretrained.options import CTC, SETTINGS, TEXT, WHISPER, TuningOptions
from espst.pretrained.text_settings import text_settings
from espst.pretrained.tuning import source_settings, without_source
from espst.pretrained.whisper_settings import whisper_settings
from espst.text.dictionary import Dictionary

_TASKS = {WHISPER: ("asr", "st"), CTC: ("asr",), TEXT: ("mt", "st")}
_OWN_OUTPUT = {
    "translation_ctc_weight": 0.0,
    "tie_classifier": False,
    "tie_src_tgt_embedding": False,
}
_IMPLIED: dict[str, dict[str, object]] = {
    WHISPER: {"mtlalpha": 0.0, "mt_weight": 0.0, "intermediate_ctc_layer": "", "upper_layers": 0}
    | {"upper_input": "states", "ctc_compression": False, **_OWN_OUTPUT},
    CTC: {"mtlalpha": 1.0, "intermediate_ctc_layer": ""},
    TEXT: {"upper_layers": 1, "upper_input": "tokens", **_OWN_OUTPUT},
}


def read_kind(name: str) -> tuple[str, Any]:
    """Return which kind of whole model it is, and its config."""
    raw = read_settings(name, KINDS)
    with loading_errors(name):
        config = known_config(raw)
    kinds = {"whisper": WHISPER, **dict.fromkeys(TEXT_KINDS, TEXT)}
    return kinds.get(config.model_type, CTC), config


def pretrained_values(
    options: NetworkOptions,
    task: str,
    target: Dictionary,
    source: Dictionary,
    is_trained: bool = True,
) -> dict[str, object]:
    """Return the options to set, by name. With those, building the model fetches its weights."""
    values: dict[str, object] = {}
    is_checked = is_trained and options.pretrained.tuning.is_partial
    if name := options.transformer.pretrained_encoder:
        layers = [*filter(None, [options.transformer.pretrained_layers])]
        settings = json.loads(encoder_settings(name, layers)) | source_settings(name, is_checked)
        values["pretrained_settings"] = json.dumps(settings)
    if not (name := options.pretrained.pretrained_model):
        return values
    (kind, config), chosen = read_kind(name), options.pretrained
    if task not in _TASKS[kind]:
        own = " or ".join(map(str.upper, _TASKS[kind]))
        raise InputError(f"pretrained-model: {name} is for {own}; give another, or train that task")
    settings = {"config": config.to_dict()}
    if kind == WHISPER:
        settings |= whisper_settings(name, config, chosen, target, detects=not is_trained)
    elif kind == CTC:
        settings |= ctc_settings(name, chosen.pretrained_src_lang, target)
    else:
        raw = {"vocab_size": config.vocab_size} | read_settings(name, KINDS)
        settings |= text_settings(name, raw, chosen, source, target)
    settings |= source_settings(name, is_checked)
    values |= {"pretrained_kind": kind, "pretrained_model_settings": json.dumps(settings)}
    family = {"model_module": "transformer"} if options.model_module == "rnn" else {}
    return values | _IMPLIED[kind] | family


def as_stored(arguments: Mapping[str, Any], hold: bool = False) -> dict[str, Any]:
    """A model whose file has all its weights no longer names where they came from."""
    if build(TuningOptions, arguments).is_partial and not hold:
        return dict(arguments)
    own = {name: json.loads(arguments[name]) for name in SETTINGS if arguments.get(name)}
    return {**arguments, **{k: json.dumps(without_source(v)) for k, v in own.items()}}
