"""model.json: what is needed, beside the weights, to rebuild a model."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.reading import read_json
from espst.base.writing import write_json
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

FILE_NAME = "model.json"
FORMAT = 1  # ESPnet1's files have no format key, and are read as format 0


@dataclass(frozen=True)
class Description:
    """ESPnet1's list `[idim, odim, arguments]`, where the arguments are all training options."""

    features: int
    dictionary: Dictionary
    arguments: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Description":
        match read_json(path):
            case [int(features), int(size), {"char_list": [*tokens]} as arguments] if len(
                tokens
            ) == size and all(isinstance(token, str) for token in tokens):
                if arguments.get("espst_format", 0) not in range(FORMAT + 1):
                    raise InputError(f"{path}: a later espst wrote this model; upgrade espst")
                return cls(features, Dictionary(tokens), arguments)
        raise InputError(
            f"{path}: expected [idim, odim, arguments], with odim tokens in `char_list`; "
            "give the file that training wrote"
        )

    def write(self, path: Path) -> None:
        extra = {"char_list": self.dictionary.tokens, "espst_format": FORMAT}
        write_json(path, [self.features, len(self.dictionary), {**self.arguments, **extra}])

    def preprocess(self, path: Path) -> Preprocess:
        """Return the steps used in training; `path` is this file's, for messages."""
        if "preprocess_steps" in self.arguments:
            return Preprocess.from_description(self.arguments["preprocess_steps"], path)
        config = self.arguments.get("preprocess_conf")
        if config and not Path(config).is_file():
            logger.warning(
                "%s names %s, which is missing; unless it held only SpecAugment, give it as "
                "--preprocess-conf",
                path,
                config,
            )
            return Preprocess()
        return Preprocess.read(Path(config) if config else None)
