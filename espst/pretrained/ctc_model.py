"""A model of wav2vec 2.0's family or a w2v-BERT under a CTC layer: its own, or a new one."""

import json
import re
from collections.abc import Mapping
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError, first_few
from espst.nets.ctc import Ctc
from espst.nets.encoder_output import EncoderOutput
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings
from espst.pretrained.hub import file_of
from espst.pretrained.loading import (
    SPEECH_KINDS,
    import_transformers,
    load_weights,
    loading_errors,
    read_settings,
)
from espst.pretrained.vocabulary import find_language
from espst.text.dictionary import BLANK, END, SPACE, UNKNOWN, Dictionary

FRAME_SECONDS = 0.02

_SPECIAL = re.compile(r"<.+>|\[.+\]")
_NEVER = -30.0  # the logit of a token that CTC has no use for


def has_ctc_layer(name: str) -> bool:
    return "ForCTC" in str(read_settings(name, SPEECH_KINDS).get("architectures"))


def read_letters(name: str, code: str | None) -> tuple[dict[str, int], str | None]:
    """Return its CTC layer's row for each of our tokens, and the language if it is one of MMS's.

    An alphabet of capitals is put in lower case. A language that MMS lacks has no rows.
    """
    path, language = file_of(name, "vocab.json"), None
    with loading_errors(name):
        ids = dict(json.loads(path.read_bytes()))
    if any(isinstance(own, Mapping) for own in ids.values()):
        if not (language := code and find_language(code, ids, name)):
            return {}, None
        ids = ids[language]
    blank = read_settings(name, SPEECH_KINDS).get("pad_token_id", 0)
    letters = {k: v for k, v in ids.items() if v != blank and not _SPECIAL.fullmatch(k)}
    spell = str if any(map(str.islower, letters)) else str.lower
    return {BLANK: blank} | {
        SPACE if k in "| " else spell(k): v for k, v in letters.items()
    }, language


def own_dictionary(name: str, code: str | None) -> Dictionary:
    if not has_ctc_layer(name):
        raise InputError(f"{name}: was never taught to write; give it to a recipe as --pretrained")
    if not (rows := read_letters(name, code)[0]):
        known = first_few(json.loads(file_of(name, "vocab.json").read_bytes()), 8)
        raise InputError(f"{name}: needs one of its languages as --src-lang, such as {known}")
    return Dictionary.from_units(rows)


def ctc_settings(name: str, code: str | None, dictionary: Dictionary) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(encoder_settings(name, []))
    if settings["config"].get("add_adapter"):
        raise InputError(f"{name}: has add_adapter, which espst cannot run; give another model")
    rows, language = read_letters(name, code) if has_ctc_layer(name) else ({}, None)
    known = [rows.get(token, rows.get(token.lower(), -1)) for token in dictionary.tokens]
    unused = [dictionary.ids[token] for token in (UNKNOWN, END) if token in dictionary.ids]
    return settings | {"rows": known if rows else [], "unused": unused, "adapter": language}


class CtcEncoder(PretrainedEncoder):
    """Called on waveforms (batch, frames, 160) and their lengths, it gives a frame every 20 ms."""

    min_frames = 5

    def __init__(self, settings: str) -> None:
        self._settings, self._head = json.loads(settings), list[Tensor]()
        super().__init__(settings)

    def _build(self, name: str | None) -> Any:
        if not (name and self._settings["rows"]):
            return super()._build(name)
        whole = load_weights(import_transformers().AutoModelForCTC, name, self.config)
        weights = whole.state_dict()
        if language := self._settings["adapter"]:
            with loading_errors(name):
                weights = load_file(file_of(name, f"adapter.{language}.safetensors"))
                inner = {k: v for k, v in weights.items() if not k.startswith("lm_head.")}
                if whole.load_state_dict(inner, strict=False).unexpected_keys:
                    raise ValueError(f"its adapter for {language} does not fit")
        self._head += [weights[f"lm_head.{part}"].float() for part in ("weight", "bias")]
        return whole.base_model

    @torch.no_grad()
    def start(self, ctc: Ctc) -> None:
        """Give a CTC layer the rows that the model has for its tokens."""
        if self._head:
            rows = torch.tensor(self._settings["rows"])
            for ours, theirs in zip((ctc.ctc_lo.weight, ctc.ctc_lo.bias), self._head, strict=True):
                ours[rows >= 0] = theirs[rows[rows >= 0]]
        ctc.ctc_lo.weight[self._settings["unused"]] = 0
        ctc.ctc_lo.bias[self._settings["unused"]] = _NEVER

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return ((lengths - 1) // 2).clamp(min=0)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> EncoderOutput:  # type: ignore[override]
        sounds = [own[:n].flatten() for own, n in zip(waveforms, lengths.tolist(), strict=True)]
        with self.learning():
            states = pad_sequence([*self._states(sounds)], batch_first=True)
        return EncoderOutput(states, self.output_lengths(lengths))
