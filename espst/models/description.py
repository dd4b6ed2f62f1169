"""model.json: what is needed, beside the weights, to rebuild a model."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.writing import write_json
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

FILE_NAME = "model.json"
ENHANCEMENT, SYNTHESIS = "enh", "tts"
_TASKS = "st", "asr", "mt"
FORMAT = 1  # ESPnet1's files have no format key, and are read as format 0


@dataclass(frozen=True)
class Description:
    """ESPnet1's list `[idim, odim, arguments]`, where the arguments are all training options.

    A language model has no `features`, and its file holds the arguments alone. `source` is the
    transcripts' dictionary, if they have their own.
    """

    features: int
    dictionary: Dictionary
    arguments: Mapping[str, Any]
    source: Dictionary | None = None

    @classmethod
    def read(cls, path: Path) -> "Description":
        match read_json(path):
            case [int(features), int(size), {"char_list": [*tokens]} as arguments] if len(
                tokens
            ) == size and all(isinstance(token, str) for token in tokens):
                return cls._of_known_format(features, tokens, arguments, path)
            case {"char_list_dict": dict(ids)} as arguments if all(
                type(index) is int for index in ids.values()
            ):
                return cls._of_known_format(0, sorted(ids, key=ids.__getitem__), arguments, path)
        raise InputError(
            f"{path}: expected [idim, odim, arguments], with odim tokens in `char_list`; "
            "give the file that training wrote"
        )

    @classmethod
    def _of_known_format(
        cls, features: int, tokens: list[str], arguments: Mapping[str, Any], path: Path
    ) -> "Description":
        if arguments.get("espst_format", 0) not in range(FORMAT + 1):
            raise InputError(f"{path}: a later espst wrote this model; upgrade espst")
        source = arguments.get("src_char_list", [])
        if not (isinstance(source, list) and all(isinstance(token, str) for token in source)):
            raise InputError(
                f"{path}: `src_char_list` is damaged; give the file that training wrote"
            )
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
            raise InputError(
                f"{model}: is an enhancer, and writes no text; give it to `espst enhance`"
            )
        if self.is_for_synthesis:
            raise InputError(f"{model}: makes speech, and writes no text; give it to `espst speak`")

    @property
    def reads_samples(self) -> bool:
        """Say whether the model makes its own features."""
        return bool(self.arguments.get("pretrained_encoder") or "front_end" in self.arguments)

    @property
    def task(self) -> str | None:
        """ESPnet1 does not record it, but names it in the class."""
        if (own := self.arguments.get("espst_task")) in _TASKS:
            return str(own)
        named = re.search(r"\.e2e_(st|asr|mt)", str(self.arguments.get("model_module")))
        return named[1] if named else None

    def write(self, path: Path) -> None:
        arguments, dictionary = {**self.arguments, "espst_format": FORMAT}, self.dictionary
        if self.is_language_model:
            write_json(
                path, arguments | {"char_list_dict": dictionary.ids, "n_vocab": len(dictionary)}
            )
        else:
            arguments["char_list"] = dictionary.tokens
            if self.source:
                arguments["src_char_list"] = self.source.tokens
            write_json(path, [self.features, len(dictionary), arguments])

    def preprocess(self, path: Path, find: Callable[[object], Path] | None = None) -> Preprocess:
        """Return the steps used in training.

        Args:
            path: this file's, for messages.
            find: says where a path that training was given leads now.
        """
        if "preprocess_steps" in self.arguments:
            return Preprocess.from_description(self.arguments["preprocess_steps"], path)
        if not (name := str(self.arguments.get("preprocess_conf") or "")):
            return Preprocess()
        if (config := find(name) if find else Path(name)).is_file():
            return Preprocess.read(config)
        logger.warning(
            "%s names %s, which is missing; unless it held only SpecAugment, give it as "
            "--preprocess-conf",
            path.name if find else path,
            name,
        )
        return Preprocess()
