"""Work out how a pretrained translator frames its source, and which tokens are new to it."""

import base64
import logging
import re
import zlib
from collections.abc import Mapping
from typing import Any

from espst.base.errors import InputError, first_few
from espst.pretrained.options import PretrainedOptions
from espst.pretrained.vocabulary import RowPlan, find_language, read_vocabulary
from espst.text.dictionary import Dictionary
from espst.text.tokenisers import piece_tokeniser

logger = logging.getLogger(__name__)

_LANGUAGE = re.compile(r"([a-z]{2,3}_[A-Z][A-Za-z]{1,3})|>>(\w+)<<")


def text_settings(
    name: str,
    raw: Mapping[str, Any],
    options: PretrainedOptions,
    source: Dictionary,
    target: Dictionary,
) -> dict[str, Any]:
    """`raw` is its config.json, and `source` the dictionary that the texts will come in."""
    if raw.get("share_encoder_decoder_embeddings") is False:
        raise InputError(f"{name}: has a vocabulary for each language; give a model with one")
    vocabulary, kind = read_vocabulary(name), raw["model_type"]
    unknown, pad, end = (vocabulary.special_id(own, name) for own in ("<unk>", "<pad>", "</s>"))
    plan = RowPlan(raw["vocab_size"], vocabulary, unknown)
    rows, split = (
        plan.rows_of(target, pad, end, name),
        piece_tokeniser(vocabulary.source_tokeniser, name),
    )
    letters = sorted({*source.text(range(2, source.end))})
    pieces = {own: plan.row(own) for letter in letters for own in split(letter)}
    is_tied = raw.get("scale_decoder_outputs", raw.get("tie_word_embeddings", kind != "mt5"))
    return {
        **_frame(name, kind, options, plan, pad, end),
        "rows": rows,
        "added": plan.added,
        "unknown": unknown,
        "tied": is_tied,
        "scaled": is_tied and kind == "t5",
        "src_char_list": source.tokens,
        "char_list_dict": {**vocabulary.text, **pieces},
        "tokeniser": base64.urlsafe_b64encode(zlib.compress(vocabulary.source_tokeniser)).decode(),
    }


def _frame(
    name: str, kind: str, options: PretrainedOptions, plan: RowPlan, pad: int, end: int
) -> dict[str, list[int]]:
    """Return the ids `before` and `after` a source, and the `prompt` of the decoder."""
    vocabulary = read_vocabulary(name)
    tags = ((_LANGUAGE.fullmatch(token), index) for token, index in vocabulary.special.items())
    known = {own[1] or own[2]: index for own, index in tags if own}
    if not known:
        return {"before": [], "after": [end], "prompt": [pad]}
    if not options.pretrained_tgt_lang:
        raise InputError(
            f"{name}: is multilingual; give pretrained-tgt-lang, such as {first_few(known)}"
        )

    def language(code: str | None) -> int:
        if found := code and find_language(code, known, name):
            return known[found]
        logger.info("%s learns a new token for %s", name, code or "the source language")
        return plan.add([*known.values()])

    target = language(options.pretrained_tgt_lang)
    if kind == "marian":
        return {"before": [target], "after": [end], "prompt": [pad]}
    source = language(options.pretrained_src_lang)
    if vocabulary.style.removesuffix("Fast") == "MBartTokenizer":  # that of 25 languages
        return {"before": [], "after": [end, source], "prompt": [target]}
    return {"before": [source], "after": [end], "prompt": [end, target]}
