"""model.json: what is needed, beside the weights, to rebuild a model."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.formats import check_version, format1_defaults
from espst.base.json_stream import read_json
from espst.base.writing import write_json
from espst.models.run_inputs import held_statistics
from espst.pretrained.options import CTC, WHISPER
from espst.text.dictionary import Dictionary

MODEL_JSON = "model.json"
ENHANCEMENT, SYNTHESIS = "enh", "tts"
_TASKS = "st", "asr", "mt"
FORMAT = 1


@dataclass(frozen=True)
class ModelConfig:
    """The contents of model.json: ESPnet1's `[idim, odim, arguments]`, with all training options.

    A language model has no `features`, and its file holds the arguments alone. `source` is the
    transcripts' dictionary, if they have their own.
    """

    features: int
    dictionary: Dictionary
    arguments: Mapping[str, Any]
    source: Dictionary | None = None

    @classmethod
    def read(cls, path: Path) -> "ModelConfig":
        match read_json(path):
            case [int(features), int(size), {"char_list": [*tokens]} as arguments]:
                if len(tokens) == size and all(isinstance(token, str) for token in tokens):
                    return cls._of(features, tokens, arguments, path)
            case {"char_list_dict": dict(ids)} as arguments:
                if all(type(index) is int for index in ids.values()):
                    return cls._of(0, sorted(ids, key=ids.__getitem__), arguments, path)
        raise InputError(
            f"{path}: expected [idim, odim, arguments], with odim tokens in `char_list`; "
            "give the file that training wrote"
        )

    @classmethod
    def _of(
        cls, features: int, tokens: list[str], arguments: Mapping[str, Any], path: Path
    ) -> "ModelConfig":
        arguments = upgrade(arguments, path)
        source = arguments.get("src_char_list", [])
        if not (isinstance(source, list) and all(isinstance(token, str) for token in source)):
            raise InputError(f"{path}: `src_char_list` is damaged; give the file training wrote")
        return cls(features, Dictionary(tokens), arguments, Dictionary(source) if source else None)

    @property
    def is_language_model(self) -> bool:
        return self.features == 0

    @property
    def is_enhancer(self) -> bool:
        return self.arguments.get("espst_task") == ENHANCEMENT

    @property
    def is_for_synthesis(self) -> bool:
        return self.arguments.get("espst_task") == SYNTHESIS

    def require_text_output(self, model: Path) -> None:
        if self.is_enhancer:
            raise InputError(f"{model}: is an enhancer, and writes no text; run `espst enhance`")
        if self.is_for_synthesis:
            raise InputError(f"{model}: makes speech, and writes no text; give it to `espst speak`")

    @property
    def reads_samples(self) -> bool:
        """Whether the model takes waveforms and computes its own features."""
        own = self.arguments
        is_whole = own.get("pretrained_kind") in (WHISPER, CTC)
        return bool(is_whole or own.get("pretrained_encoder") or "front_end" in own)

    @property
    def task(self) -> str | None:
        """The task of a model that writes text. It is None if an old file does not say."""
        return str(own) if (own := self.arguments.get("espst_task")) in _TASKS else None

    def write(self, path: Path) -> None:
        arguments, dictionary = {**self.arguments, "espst_format": FORMAT}, self.dictionary
        if self.is_language_model:
            vocabulary = {"char_list_dict": dictionary.ids, "n_vocab": len(dictionary)}
            write_json(path, arguments | vocabulary)
        else:
            arguments["char_list"] = dictionary.tokens
            if self.source:
                arguments["src_char_list"] = self.source.tokens
            write_json(path, [self.features, len(dictionary), arguments])

    def training_steps(self, path: Path) -> Sequence[Any]:
        """Return the recorded preprocessing steps, with their files where training read them."""
        return Preprocess.from_json(self.arguments.get("preprocess_steps", []), path).steps

    def preprocess(self, path: Path, find: Callable[[object], Path] | None = None) -> Preprocess:
        """Return the preprocessing steps used in training.

        Args:
            path: the model.json, for error messages.
            find: maps a path recorded at training time to its present location.
        """
        if "preprocess_steps" in self.arguments:
            steps = self.training_steps(path)
            held = (held_statistics(path, index) for index in range(len(steps)))
            pairs = zip(steps, held, strict=True)
            return Preprocess([replace(s, stats=own) if own.is_file() else s for s, own in pairs])
        if not (name := str(self.arguments.get("preprocess_conf") or "")):
            return Preprocess()
        if (config := find(name) if find else Path(name)).is_file():
            return Preprocess.read(config)
        if "specaug" in Path(name).name.lower():  # ESPnet1's packs leave it out, as decoding does
            return Preprocess()
        raise InputError(
            f"{path.name if find else path}: names {name}, which is missing; give it as "
            "--preprocess-conf, or an empty file if it held only augmentation"
        )


def upgrade(arguments: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Upgrade the arguments of any format version to the current one. ESPnet1's is version 0.

    A missing option gets the default that applied when the file was written, not today's.
    """
    check_version(arguments.get("espst_format", 0), FORMAT, path)
    upgraded = dict(arguments)
    # ESPnet1 names the task only in the model's class, and its oldest files, all ASR, name none.
    if named := re.search(r"\.e2e_(st|asr|mt)", str(arguments.get("model_module"))):
        upgraded.setdefault("espst_task", named[1])
    task = "lm" if "char_list_dict" in arguments else str(upgraded.get("espst_task", "asr"))
    defaults = format1_defaults(task).items()
    return upgraded | {name: value for name, value in defaults if arguments.get(name) is None}
