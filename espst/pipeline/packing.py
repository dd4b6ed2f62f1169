"""Put a model, and all that it needs to hear or to speak, into one file."""

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from espst.audio.preprocess import GlobalCmvn, Preprocess
from espst.base import checkpoint
from espst.base.errors import InputError
from espst.base.options import changed, flatten
from espst.base.writing import write_json
from espst.inference.pretrained_features import FrozenEncoder
from espst.inference.voice import Voice
from espst.models.description import FILE_NAME
from espst.models.trained import describe
from espst.pipeline.archive import is_archive, write_archive
from espst.pipeline.discovery import with_vocoder
from espst.pipeline.experiment import Experiment
from espst.pipeline.manifest import MANIFEST, with_paths, write_manifest
from espst.pipeline.options import Contents, RunOptions
from espst.pipeline.trained_engine import TrainedEngine

logger = logging.getLogger(__name__)


class _Members:
    """The files of a pack by their names in it, which are those in the recipe where possible."""

    def __init__(self, root: Path, staging: Path) -> None:
        self.files: dict[str, Path] = {}
        self._root, self._staging = Path(os.path.abspath(root)), staging  # noqa: PTH100
        self._outside: dict[Path, Path] = {staging: Path()}

    def name(self, path: Path) -> Path:
        path = Path(os.path.abspath(path))  # noqa: PTH100, since resolve() would follow links
        if path.is_relative_to(self._root) and path.parent != self._staging:
            return path.relative_to(self._root)
        folder = self._outside.setdefault(path.parent, Path(f"other/{len(self._outside)}"))
        return folder / path.name

    def add(self, path: Path) -> Path:
        if not path.is_file():
            raise InputError(f"{path}: no such file; correct the path")
        self.files.setdefault(str(name := self.name(path)), path)
        return name

    def add_weights(self, model: Path) -> None:
        """A snapshot is thrice the size of its weights."""
        bare = self._staging / f"weights{len(self.files)}"
        checkpoint.save(bare, checkpoint.load_weights(model))
        self.files[str(self.name(model))] = bare
        self.add(model.with_name(FILE_NAME))


def pack(
    given: Contents, output: Path, model_module: str | None = None, extras: Sequence[Path] = ()
) -> None:
    """`extras` are files and folders that go in as well."""
    with with_vocoder(given) as experiment, tempfile.TemporaryDirectory() as folder:
        staging, contents = Path(folder), experiment.contents
        members = _Members(experiment.root.folder, staging)
        if describe(contents.model)[0].is_for_synthesis or contents.vocoder:
            Voice.load(contents.model, contents.vocoder)  # refuse two that do not fit
        else:
            engine = TrainedEngine(experiment, RunOptions(model_module=model_module))
            contents = _self_contained(experiment, engine, members, staging)
        for model in _models(contents):
            members.add_weights(model)
        contents = with_paths(contents, members.add)
        for extra in extras:
            for path in sorted(extra.rglob("*")) if extra.is_dir() else [extra]:
                if not path.is_dir():
                    members.add(path)
        _refuse_to_replace(output, experiment, members)
        write_manifest(staging / MANIFEST, contents)
        write_archive(output, members.files | {MANIFEST: staging / MANIFEST})
    values = flatten(contents)
    listed = "".join(f"\n  {flag.key}: {_shown(values[flag.name])}" for flag in changed(contents))
    logger.info("%s (%.1f MB) holds%s", output, output.stat().st_size / 1e6, listed)


def _models(contents: Contents) -> list[Path]:
    named = contents.model, *contents.ensemble, contents.rnnlm, contents.vocoder
    return [Path(path) for path in named if path]


def _shown(value: object) -> object:
    return ", ".join(value) if isinstance(value, list) else value


def _refuse_to_replace(output: Path, experiment: Experiment, members: _Members) -> None:
    inputs = [*members.files.values(), *_models(experiment.contents)]
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output}: is one of the files to pack; give another --output")
    if output.is_file() and output.stat().st_size and not is_archive(output):
        raise InputError(f"{output}: exists, and is no pack; give another --output")


def _self_contained(
    experiment: Experiment, engine: TrainedEngine, members: _Members, staging: Path
) -> Contents:
    """Write down what would otherwise be read from the recipe's data, or from the hub."""
    steps = [
        replace(step, stats=members.add(step.stats)) if isinstance(step, GlobalCmvn) else step
        for step in experiment.preprocess.steps
    ]
    write_json(config := staging / "preprocess.yaml", {"process": Preprocess(steps).describe()})
    encoder = None
    if isinstance(front_end := engine.features.front_end, FrozenEncoder):
        front_end.write(encoder := staging / "pretrained.encoder")
    return replace(
        experiment.contents,
        preprocess_conf=config,
        detokenize=experiment.contents.is_tokenised,
        pretrained=str(encoder) if encoder else None,
        typical_seconds=round(engine.lengths.typical, 3),
        length_spread=round(engine.lengths.spread, 3),
    )
