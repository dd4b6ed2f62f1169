"""A command that a stage gives to the launcher of cmd.sh, and the files that it will read."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.options import flatten
from espst.base.user_code import class_sources, user_classes
from espst.data.data_json import DataJson
from espst.kaldi.tables import files_named
from espst.models.config import MODEL_JSON
from espst.models.locating import model_file

_NOT_READ = {"outdir", "out", "result_label", "tensorboard_dir"}


@dataclass(frozen=True)
class Job:
    """A command line, and the options that it is parsed into."""

    words: Sequence[str]
    options: Any

    @property
    def outdir(self) -> Path:
        """A training's folder."""
        return Path(self.options.training.run.outdir)

    def named_files(self) -> list[Path]:
        values = (value for name, value in flatten(self.options).items() if name not in _NOT_READ)
        names = [own for value in values for own in (value if isinstance(value, list) else [value])]
        return [Path(name) for name in names if isinstance(name, str) and os.path.isfile(name)]  # noqa: PTH113, which never raises

    def configs(self) -> list[Path]:
        pairs = itertools.pairwise(self.words)
        return [Path(path) for flag, path in pairs if flag.startswith("--config")]

    def inputs(self) -> Iterator[Path]:
        """Yield the files that the options name, and the features and code that those lead to."""
        values = flatten(self.options)
        for path in self.named_files():
            yield path
            yield from filter(
                Path.is_file, [path.with_name(MODEL_JSON)] * path.name.endswith(".best")
            )
        for name, value in values.items():
            if value and name.endswith(("init", "teacher")) and Path(str(value)).is_dir():
                yield model_file(Path(value))
            if value and name.endswith("json") and getattr(self.options, "task", "") != "mt":
                yield from files_named(DataJson.read(Path(value)).some_locations())
        if steps := values.get("preprocess_conf"):
            yield from Preprocess.read(Path(steps)).files()
        yield from (file for name in user_classes(values) for file in class_sources(name))
