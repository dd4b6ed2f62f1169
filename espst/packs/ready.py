"""A model that needs no training, from the hub or from a folder of transformers' files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.base.options import build
from espst.models.config import ModelConfig
from espst.models.loading import LoadedModel
from espst.models.network_options import NetworkOptions
from espst.models.pretrained_settings import pretrained_values, read_kind
from espst.models.registry import find_model
from espst.packs.experiment import Experiment
from espst.packs.manifest import PackManifest, Root
from espst.pretrained import ctc_model, whisper_settings
from espst.pretrained.encoder import FRAME
from espst.pretrained.hub import is_hub_name
from espst.pretrained.options import TEXT, WHISPER
from espst.pretrained.vocabulary import find_language

# A ready model has no validation set to go by, so a segment is about a long sentence.
_TYPICAL_SECONDS, _SPREAD = 8.0, 0.6


def is_ready_model(name: str) -> bool:
    return is_hub_name(name) or Path(name, "config.json").is_file()


@dataclass(frozen=True)
class ReadyModel(Experiment):
    """Whisper or a CTC model, as an experiment that was trained for no steps."""

    name: str

    @classmethod
    def open(cls, name: str, language: str | None) -> "ReadyModel":
        if (kind := read_kind(name)[0]) == TEXT:
            raise InputError(
                f"{name}: translates text, not speech; give it to `espst new --translator`"
            )
        manifest = PackManifest(
            model=Path(name),
            detokenize=False,
            src_lang=language,
            tgt_lang="en",
            src_case="lc.rm" if kind == WHISPER else None,
            typical_seconds=_TYPICAL_SECONDS,
            length_spread=_SPREAD,
        )
        return cls(manifest, Root(Path()), name)

    @cached_property
    def config(self) -> ModelConfig:
        name, language = self.name, self.manifest.src_lang
        values: dict[str, Any] = {"pretrained_model": name, "pretrained_tuning": "none"}
        if read_kind(name)[0] == WHISPER:
            dictionary, language = (
                whisper_settings.speech_dictionary(name),
                self._whisper_language(),
            )
            task = "asr" if self._limitation else "st"
            values |= {"whisper_padding": True, "asr_weight": 0.5}
        else:
            dictionary, task = ctc_model.own_dictionary(name, language), "asr"
        values |= {"espst_task": task, "pretrained_src_lang": language}
        options = build(NetworkOptions, values)
        values |= pretrained_values(options, task, dictionary, dictionary, is_trained=False)
        return ModelConfig(FRAME, dictionary, values)

    def _whisper_language(self) -> str | None:
        name, asked = self.name, self.manifest.src_lang
        known = [*whisper_settings.known_languages(name, read_kind(name)[1])] or ["en"]
        if asked and not find_language(asked, known, name):
            raise InputError(
                f"--src-lang: {name} does not know {asked}; give one of {first_few(known, 100)}"
            )
        return asked or whisper_settings.tuned_language(name)

    @cached_property
    def _limitation(self) -> str | None:
        kind, config = read_kind(self.name)
        return whisper_settings.why_no_translation(self.name, config) if kind == WHISPER else None

    @property
    def why_no_translation(self) -> str:
        return self._limitation or super().why_no_translation

    @cached_property
    def preprocess(self) -> Preprocess:
        return Preprocess()

    def decoding(self) -> dict[str, object]:
        return {"ctc_weight": float(self.config.arguments["pretrained_kind"] != WHISPER)}

    def load(self, own_class: str | None) -> LoadedModel:
        config = self.config
        spec = find_model(str(config.task), "transformer")
        options = build(spec.cls.options_class, config.arguments)
        model = spec.make(FRAME, len(config.dictionary), options)
        return LoadedModel(model.eval(), config, self.manifest.model)
