"""Decide which files go into a pack, and write it."""

import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from espst.audio.preprocess import GlobalCmvn, Preprocess
from espst.base import checkpoint
from espst.base.archive import is_archive, write_archive
from espst.base.digests import digests
from espst.base.errors import InputError
from espst.base.json_stream import read_json
from espst.base.options import changed, flatten
from espst.base.origin import tell_stage
from espst.base.reading import read_text
from espst.base.writing import write_json, write_text
from espst.decoding.options import InferenceOptions
from espst.decoding.system import make_searcher
from espst.models.config import MODEL_JSON
from espst.models.loading import load_model
from espst.models.locating import MANIFEST
from espst.models.pretrained_settings import as_stored
from espst.models.run_inputs import RunInputs
from espst.models.trained_rows import trained_rows_file
from espst.packs.experiment import Experiment
from espst.packs.features import FeaturePipeline, duration_prior
from espst.packs.manifest import PackManifest, with_paths, write_manifest
from espst.packs.privacy import ABSOLUTE_PATH, without_paths
from espst.pretrained.features import FrozenEncoder
from espst.pretrained.hub import is_hub_name, pinned
from espst.pretrained.options import SETTINGS
from espst.pretrained.tuning import pretrained_modules

logger = logging.getLogger(__name__)

_MOST_HELD = 500_000_000  # bytes of a pretrained model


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

    def add_weights(self, model: Path, hold: bool | None, own_class: str | None) -> None:
        """A snapshot is thrice the size of its weights."""
        bare = self._staging / f"weights{len(self.files)}"
        weights, content = _with_pretrained_weights(model, hold, own_class)
        checkpoint.save(bare, weights)
        self.files[str(self.name(model))] = bare
        write_json(config := bare.with_suffix(".json"), without_paths(content))
        self.files[str(self.name(model.with_name(MODEL_JSON)))] = config
        if (rows := trained_rows_file(model)).is_file():
            self.files[str(self.name(model).parent / rows.relative_to(model.parent))] = rows


def write_pack(
    experiment: Experiment,
    output: Path,
    model_module: str | None,
    extras: Sequence[Path],
    keep_earlier: bool,
    scores: Mapping[str, object],
) -> None:
    """Write a pack of the experiment's model.

    Args:
        extras: files and folders that go in as well.
        keep_earlier: another pack that is at `output` moves aside, and is not replaced.
        scores: the model's, by test set.
    """
    with tempfile.TemporaryDirectory() as folder:
        staging, manifest = Path(folder), experiment.manifest
        members = _Members(experiment.root.folder, staging)
        if not experiment.is_voice:
            options = experiment.system_options(InferenceOptions(model_module=model_module))
            # Refuse now a model that could not be decoded with.
            make_searcher(load_model(manifest.model, None, allowed=model_module), options)
            manifest = _self_contained(experiment, members, staging)
        for model in packed_models(manifest):
            members.add_weights(model, experiment.manifest.hold_pretrained, model_module)
        manifest = with_paths(manifest, members.add)
        for extra in extras:
            for path in sorted(extra.rglob("*")) if extra.is_dir() else [extra]:
                if not path.is_dir():
                    members.add(path)
        _refuse_to_replace(output, experiment, members)
        write_manifest(staging / MANIFEST, manifest, _origin(experiment.manifest), scores)
        write_archive(output, members.files | {MANIFEST: staging / MANIFEST}, keep_earlier)
    read = [*members.files.values(), *packed_models(experiment.manifest)]
    tell_stage(digests(path for path in read if path.exists()), digests([output]))
    values = flatten(manifest)
    listed = "".join(f"\n  {flag.key}: {_shown(values[flag.name])}" for flag in changed(manifest))
    logger.info("%s (%.1f MB) holds%s", output, output.stat().st_size / 1e6, listed)


def packed_models(manifest: PackManifest) -> list[Path]:
    named = manifest.model, *manifest.ensemble, manifest.rnnlm, manifest.vocoder
    return [Path(path) for path in named if path]


def _origin(manifest: PackManifest) -> dict[str, object]:
    """Name the weights as the report does, and the data that the first model was trained on."""
    held = RunInputs.beside(manifest.model)
    return {
        "weights": [*digests(packed_models(manifest)).values()],
        "data": held.digests if held else {},
    }


def _shown(value: object) -> object:
    return ", ".join(value) if isinstance(value, list) else value


def _refuse_to_replace(output: Path, experiment: Experiment, members: _Members) -> None:
    inputs = [*members.files.values(), *packed_models(experiment.manifest)]
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output}: is one of the files to pack; give another --output")
    if output.is_file() and output.stat().st_size and not is_archive(output):
        raise InputError(f"{output}: exists, and is no pack; give another --output")


def _search_config(experiment: Experiment, staging: Path) -> Path | None:
    """A config that names files of this machine goes in as its other settings alone."""
    path = experiment.manifest.decode_config
    if path is None or not ABSOLUTE_PATH.search(read_text(path)):
        return path
    kept = {k: v for k, v in experiment.decoding().items() if not ABSOLUTE_PATH.search(str(v))}
    write_text(copy := staging / "decode.yaml", yaml.safe_dump(kept))
    return copy


def _self_contained(experiment: Experiment, members: _Members, staging: Path) -> PackManifest:
    """Write down what would otherwise be read from the recipe's data, or from the hub."""
    steps = [
        replace(step, stats=members.add(step.stats)) if isinstance(step, GlobalCmvn) else step
        for step in experiment.preprocess.steps
    ]
    write_json(config := staging / "preprocess.yaml", {"process": Preprocess(steps).to_json()})
    features = FeaturePipeline.of(experiment)
    lengths = duration_prior(experiment, features)
    return replace(
        experiment.manifest,
        decode_config=_search_config(experiment, staging),
        preprocess_conf=config,
        detokenize=experiment.manifest.is_tokenised,
        pretrained=_held_or_named(features.front_end, experiment.manifest, staging),
        hold_pretrained=None,
        typical_seconds=round(lengths.typical, 3),
        length_spread=round(lengths.spread, 3),
    )


def _held_or_named(front_end: object, manifest: PackManifest, staging: Path) -> str | None:
    if not isinstance(front_end, FrozenEncoder):
        return None
    if not _is_held(name := str(manifest.pretrained), front_end.bytes, manifest.hold_pretrained):
        return pinned(name)
    front_end.write(path := staging / "pretrained.encoder")
    return str(path)


def _with_pretrained_weights(
    path: Path, hold: bool | None, own_class: str | None
) -> tuple[checkpoint.Weights, object]:
    """Return a model's weights and model.json, with those that it leaves to a small source."""
    content = read_json(path.with_name(MODEL_JSON))
    arguments = content[-1] if isinstance(content, list) else content
    if not any('"source": ' in str(arguments.get(name)) for name in SETTINGS):
        return checkpoint.load_weights(path), content
    parts = pretrained_modules(model := load_model(path, None, allowed=own_class).model)
    size = sum(own.nbytes for part in parts for own in part.parameters())
    if not any(_is_held(str(part.source), size, hold) for part in parts):
        return checkpoint.load_weights(path), content
    for part in parts:
        part.hold_weights()
    return dict(model.state_dict()), [*content[:-1], as_stored(arguments, hold=True)]


def _is_held(name: str, size: int, hold: bool | None) -> bool:
    if not is_hub_name(name) or (size < _MOST_HELD if hold is None else hold):
        return True
    logger.info(
        "the pack only names %s, which is downloaded where it is first used; to put that in, "
        "give `espst pack` --hold-pretrained true",
        name.partition("@")[0],
    )
    return False
