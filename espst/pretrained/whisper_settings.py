"""Read what a Whisper checkpoint's files say of its prompt, its languages and its heads."""

import json
import logging
import re
from contextlib import suppress
from typing import Any

from espst.base.errors import InputError
from espst.pretrained.hub import file_of
from espst.pretrained.loading import import_transformers
from espst.pretrained.options import PretrainedOptions
from espst.pretrained.vocabulary import RowPlan, find_language, read_vocabulary
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_ENGLISH_ONLY = 51_864  # tokens
_LANGUAGE = re.compile(r"<\|([a-z]{2,3})\|>")
# With these it would note down music and noises, or mark speakers.
_NO_SPEECH = re.compile(r"\u2581?(?:[\"#()*+/<=>@\[\\\]^_`{|}~\u2669-\u266f\u300c-\u300f]+|--+)")


def speech_dictionary(name: str) -> Dictionary:
    """Return the tokens that it may write if it is not trained further."""
    tokens = read_vocabulary(name).dictionary().tokens
    return Dictionary([token for token in tokens if not _NO_SPEECH.fullmatch(token)])


def known_languages(name: str, config: Any) -> dict[str, int]:
    found = ((_LANGUAGE.fullmatch(k), v) for k, v in read_vocabulary(name).special.items())
    return {} if config.vocab_size == _ENGLISH_ONLY else {own[1]: v for own, v in found if own}


def why_no_translation(name: str, config: Any) -> str | None:
    if not known_languages(name, config):
        return "knows only English"
    if config.encoder_layers == 32 and config.decoder_layers <= 4:
        return "is a turbo or distilled Whisper, which was taught only to transcribe"
    return None


def _generation_config(name: str) -> dict[str, Any]:
    """A fine-tuned checkpoint may have an old one, or none. The prompt never depends on it."""
    with suppress(InputError, ValueError, TypeError):
        return dict(json.loads(file_of(name, "generation_config.json").read_bytes()))
    return {}


def tuned_language(name: str) -> str | None:
    """Return the code of the language that a checkpoint says it was fine-tuned for."""
    if not isinstance(own := _generation_config(name).get("language"), str):
        return None
    codes = import_transformers().models.whisper.tokenization_whisper.TO_LANGUAGE_CODE
    return str(codes.get(own.lower(), own.strip("<|>")))


def _heads(name: str, config: Any) -> list[list[int]]:
    """Return the layers and heads that follow the speech: those named, or else the upper half."""
    layers, heads = range(config.decoder_layers), range(config.decoder_attention_heads)
    every = [[layer, head] for layer in layers for head in heads]
    named = _generation_config(name).get("alignment_heads")
    is_usable = isinstance(named, list) and named and all(own in every for own in named)
    return named if is_usable else every[len(layers) // 2 * len(heads) :]  # type: ignore[return-value]


def whisper_settings(
    name: str, config: Any, options: PretrainedOptions, dictionary: Dictionary, detects: bool
) -> dict[str, Any]:
    """With no language given, it either `detects` one or learns a new token."""
    vocabulary, languages = read_vocabulary(name), known_languages(name, config)
    tokens = {"start": "startoftranscript", "no_timestamps": "notimestamps", "end": "endoftext"}
    tokens |= {task: task for task in ("transcribe", "translate") if languages}
    ids = {key: vocabulary.special_id(f"<|{token}|>", name) for key, token in tokens.items()}
    plan = RowPlan(config.vocab_size, vocabulary, ids["start"])
    rows = plan.rows_of(dictionary, ids["start"], ids.pop("end"), name)
    code, language = options.pretrained_src_lang, None
    if found := code and find_language(code, languages, name):
        language = languages[found]
    elif languages and not detects:
        logger.info("%s learns a new token for %s", name, code or "the language that is spoken")
        language = plan.add([*languages.values()])
    return ids | {
        "rows": rows,
        "added": plan.added,
        "languages": languages,
        "language": language,
        "heads": _heads(name, config),
        "padded": options.whisper_padding,
    }
