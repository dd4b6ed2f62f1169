"""A model's files, wherever they lie: in a recipe's folder, or in an opened archive."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from espst.audio.preprocess import GlobalCmvn, Preprocess
from espst.base.config import read_settings
from espst.base.errors import InputError
from espst.base.options import flags
from espst.inference.options import AsrRecogOptions, StTransOptions
from espst.models.description import FILE_NAME, Description
from espst.models.trained import describe
from espst.pipeline.options import Contents


@dataclass(frozen=True)
class Root:
    """The folder from which the paths in a model's files count. None leaves a `sealed` one."""

    folder: Path
    sealed: bool = False

    def find(self, path: object) -> Path:
        if not self.sealed:
            return self.folder / str(path)
        parts = Path(str(path)).parts  # tar drops the same ones from the names that it stores
        return self.folder.joinpath(*(part for part in parts if part.strip("/") not in ("", "..")))


@dataclass(frozen=True)
class Experiment:
    contents: Contents
    root: Root

    @cached_property
    def description(self) -> Description:
        description = describe(self.contents.model)[0]
        description.require_text_output(self.contents.model)
        if description.is_language_model or description.task == "mt":
            raise InputError(
                f"{self.contents.model}: reads text, not speech; give an ST or ASR model"
            )
        return description

    def named(self, key: str) -> Path | None:
        """Return where a file that training was given would be."""
        path = self.description.arguments.get(key)
        return self.root.find(path) if path else None

    @cached_property
    def preprocess(self) -> Preprocess:
        """The steps that decoding applies."""
        steps = self._all_steps().without_augmentation()
        return Preprocess(
            [
                replace(s, stats=self.root.find(s.stats)) if isinstance(s, GlobalCmvn) else s
                for s in steps
            ]
        )

    def _all_steps(self) -> Preprocess:
        if self.contents.preprocess_conf:
            return Preprocess.read(self.contents.preprocess_conf)
        return self.description.preprocess(self.contents.model.with_name(FILE_NAME), self.root.find)

    def decoding(self) -> dict[str, object]:
        """Return the decoding config's values, over the defaults of the task's own command."""
        known = flags(StTransOptions if self.description.task == "st" else AsrRecogOptions)
        config = self.contents.decode_config
        given = read_settings(config, known) if config else {}
        return {"lm_weight": known["lm_weight"].default, **given}
