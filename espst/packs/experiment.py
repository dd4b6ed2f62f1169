"""A model's files, wherever they lie: in a recipe's folder, or in an opened archive."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from espst.audio.preprocess import GlobalCmvn, Preprocess
from espst.base.config import read_settings
from espst.base.errors import InputError
from espst.base.options import build, flags
from espst.decoding.options import AsrRecogOptions, InferenceOptions, StTransOptions, SystemOptions
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.loading import LoadedModel, load_model, read_model_config
from espst.models.run_inputs import RUN_INPUTS
from espst.packs.manifest import NGRAM_MODELS, PackManifest, Root


@dataclass(frozen=True)
class Experiment:
    manifest: PackManifest
    root: Root

    @cached_property
    def config(self) -> ModelConfig:
        config = read_model_config(self.manifest.model)[0]
        config.require_text_output(self.manifest.model)
        if config.is_language_model or config.task == "mt":
            raise InputError(f"{self.manifest.model}: reads text, not speech; give an ST/ASR model")
        return config

    def load(self, own_class: str | None) -> LoadedModel:
        return load_model(self.manifest.model, None, allowed=own_class)

    @property
    def why_no_translation(self) -> str:
        """What to say if the model is asked to translate, and its task is ASR."""
        return "is a recogniser"

    @property
    def is_voice(self) -> bool:
        config, _ = read_model_config(self.manifest.model)
        return config.is_for_synthesis or bool(self.manifest.vocoder)

    def named(self, key: str) -> Path | None:
        """Return where a file that training was given would be."""
        path = self.config.arguments.get(key)
        return self.root.find(path) if path else None

    @cached_property
    def preprocess(self) -> Preprocess:
        """The steps that decoding applies."""
        steps = self._all_steps().without_augmentation()
        return Preprocess([self._found(s) if isinstance(s, GlobalCmvn) else s for s in steps])

    def _found(self, step: GlobalCmvn) -> GlobalCmvn:
        is_held = step.stats.parent == self.manifest.model.with_name(RUN_INPUTS)
        return step if is_held else replace(step, stats=self.root.find(step.stats))

    def _all_steps(self) -> Preprocess:
        if self.manifest.preprocess_conf:
            return Preprocess.read(self.manifest.preprocess_conf)
        path = self.manifest.model.with_name(MODEL_JSON)
        return self.config.preprocess(path, self.root.find)

    def decoding(self) -> dict[str, object]:
        """Return the decoding config's values, over the defaults of the task's own command."""
        known = flags(StTransOptions if self.config.task == "st" else AsrRecogOptions)
        path = self.manifest.decode_config
        given = read_settings(path, known) if path else {}
        return {"lm_weight": known["lm_weight"].default, **given}

    def system_options(self, run: InferenceOptions) -> SystemOptions:
        """A config in a pack may come from anyone, so it names no file and no class."""
        files = self.manifest
        values = self.decoding() | ({"beam_size": run.beam_size} if run.beam_size else {})
        values |= {"model": files.model, "ensemble": files.ensemble, "rnnlm": files.rnnlm}
        values |= {name: getattr(files, name) for name in NGRAM_MODELS}
        values |= {"model_module": run.model_module, "quantize": run.quantize}
        values |= {"device": run.device_name}
        values |= dict.fromkeys(("model_conf", "rnnlm_conf", "dtype", "nbest"))
        return build(SystemOptions, values)
