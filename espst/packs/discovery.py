"""Find the files that belong to a model, as espst's recipes and ESPnet1's lay them out."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from espst.audio.preprocess import GlobalCmvn, UtteranceCmvn
from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.config import read_settings
from espst.base.errors import InputError
from espst.base.options import build, changed, flags
from espst.models.config import MODEL_JSON
from espst.models.loading import read_model_config
from espst.packs.archive import is_archive, unpacked
from espst.packs.experiment import Experiment
from espst.packs.features import is_normalised
from espst.packs.manifest import MANIFEST, NO_CMVN, PackManifest, Root, read_manifest, with_paths

_MODELS = "model.*.avg.best", "model.acc.best", "model.loss.best", "model*.best*", "snapshot.*"
_LANGUAGE = re.compile(r"\.([a-z]{2,3})$")  # as in train_sp.en-de.de


@contextmanager
def open_experiment(given: PackManifest) -> Iterator[Experiment]:
    """Fill in what was not given. The files of an archive last until the block ends."""
    model = given.model
    if not model.exists() or model.suffix.lower() in MEDIA_SUFFIXES:
        raise InputError(f"{model}: no such model; give a pack, or an experiment's folder")
    if not (model / "results").is_dir():  # a recipe, or its exp, stands for its latest pack
        model = _first([model / "exp/model.espst", model / "model.espst"]) or model
    if is_archive(model):
        with unpacked(model) as folder:
            yield in_archive(given, folder)
    elif (model / MANIFEST).is_file() or _is_an_opened_archive(model):
        yield in_archive(given, model)
    else:
        yield _in_recipe(given)


@contextmanager
def model_file(path: Path) -> Iterator[Path]:
    """Find the weights alone, in a pack or a folder. They last until the block ends."""
    if is_archive(path):
        with unpacked(path) as folder:
            yield in_archive(PackManifest(model=path), folder).manifest.model
    else:
        yield _weights(path)


@contextmanager
def open_with_vocoder(given: PackManifest) -> Iterator[Experiment]:
    """As `open_experiment`, but the vocoder may also be named by its folder or by a pack."""
    with open_experiment(given) as experiment:
        named = experiment.manifest.vocoder
        with open_experiment(PackManifest(model=named)) if named else nullcontext() as other:
            vocoder = (other.manifest.vocoder or other.manifest.model) if other else None
            yield replace(experiment, manifest=replace(experiment.manifest, vocoder=vocoder))


def _weights(path: Path) -> Path:
    return _best_model([path / "results", path], path) if path.is_dir() else path


def _is_an_opened_archive(folder: Path) -> bool:
    return any(folder.glob(f"exp/*/results/{MODEL_JSON}")) and not (folder / "path.sh").exists()


def _with_found(given: PackManifest, **found: Any) -> PackManifest:
    own = {flag.name for flag in changed(given)} - {"model"}
    return replace(given, **{name: value for name, value in found.items() if name not in own})


def _first(paths: Iterable[Path | None]) -> Path | None:
    return next((path for path in paths if path and path.is_file()), None)


def _best_model(folders: Iterable[Path], name: Path) -> Path:
    """Of several averages, the latest is the one that stage 5 scored."""
    for folder in (folder for folder in folders if (folder / MODEL_JSON).is_file()):
        for pattern in _MODELS:
            if models := list(folder.glob(pattern)):
                return max(models, key=lambda path: path.stat().st_mtime)
    raise InputError(
        f"{name}: holds no model beside a {MODEL_JSON}; give a pack, or the folder exp/NAME"
    )


def in_archive(given: PackManifest, folder: Path) -> Experiment:
    """ESPnet1's archives have no manifest, and each of its recipes names the files otherwise."""
    root = Root(folder, is_archive=True)
    if (folder / MANIFEST).is_file():
        return _experiment(_with_found(given, **vars(read_manifest(root))), root)

    def anywhere(*patterns: str) -> Path | None:
        return _first(path for pattern in patterns for path in sorted(folder.rglob(pattern)))

    lm = anywhere("rnnlm.model.best")
    configs = sorted(folder.rglob(MODEL_JSON))
    folders = (path.parent for path in configs if not lm or path.parent != lm.parent)
    manifest = _with_found(
        given,
        model=_best_model(folders, folder),
        rnnlm=lm,
        decode_config=anywhere("decode*.yaml", "*decod*.yaml"),
        fbank_config=anywhere("fbank.conf"),
        pitch_config=anywhere("pitch.conf"),
    )
    return _with_cmvn_and_language(Experiment(manifest, root), anywhere("cmvn.ark", "*cmvn*"))


def recipe_of(path: Path) -> Path:
    """Return the recipe's folder that an experiment is in, or else the working directory."""
    above = (path.parents, path.resolve().parents)
    found = (f for folders in above for f in folders if (f / "path.sh").is_file())
    return next(found, Path())


def _in_recipe(given: PackManifest) -> Experiment:
    is_folder, model = given.model.is_dir(), _weights(given.model)
    root = Root(recipe_of(model))
    if read_model_config(model)[0].is_for_synthesis:
        noted = _read_pack_yaml(model.parent.parent / "pack.yaml", root)
        return Experiment(_with_found(given, **noted | {"model": model}), root)
    configs = {"decode_config": "decode.yaml", "fbank_config": "fbank.conf"}
    configs["pitch_config"] = "pitch.conf"
    found: dict[str, Any] = {k: _first([root.find(f"conf/{v}")]) for k, v in configs.items()}
    found |= _read_pack_yaml(model.parent.parent / "pack.yaml", root)
    if not (is_folder and "model" in found):  # the recipe has not said which it decoded with
        others = sorted(given.model.glob(f"results[0-9]*/{model.name}")) if is_folder else []
        found |= {"model": model, "ensemble": tuple(map(str, others))}
    experiment = Experiment(_with_found(given, **found), root)
    decoding = experiment.decoding()
    members = tuple(str(root.find(member)) for member in _listed(decoding.get("ensemble")))
    lm = root.find(decoding["rnnlm"]) if decoding.get("rnnlm") else None
    bpemodel = _bpemodel(experiment)
    own = {"model": found["model"], "ensemble": members, "rnnlm": lm, "bpemodel": bpemodel}
    return _with_cmvn_and_language(
        Experiment(_with_found(experiment.manifest, **own), root), _cmvn(experiment)
    )


def _read_pack_yaml(path: Path, root: Root) -> dict[str, Any]:
    """Read the options that espst's recipes leave in an experiment."""
    values = read_settings(path, flags(PackManifest)) if path.is_file() else {}
    noted = build(PackManifest, {"model": path, **values}, path)
    found = replace(with_paths(noted, root.find), pretrained=noted.pretrained)
    if found.decode_config and not found.decode_config.is_file():
        raise InputError(
            f"{path}: names {noted.decode_config}, which is not in the recipe above it; "
            "put the experiment back, or use its model.espst"
        )
    return {name: getattr(found, name) for name in values}


def _listed(text: object) -> list[str]:
    return [item.strip() for item in str(text or "").split(",") if item.strip()]


def _bpemodel(experiment: Experiment) -> Path | None:
    """`train_bpe8000_units_tc.txt` lists the pieces of `train_bpe8000_tc.model`."""
    units = experiment.named("dict")
    return _first([units and units.with_name(units.stem.replace("_units", "") + ".model")])


def _training_set(experiment: Experiment) -> str:
    """The data.json is in dump/SET/deltafalse."""
    json = experiment.named("train_json")
    return json.parent.parent.name.removesuffix(".filtered") if json else ""


def _cmvn(experiment: Experiment) -> Path | None:
    json, data = experiment.named("train_json"), f"data/{_training_set(experiment)}/cmvn.ark"
    return _first([json and json.with_name("cmvn.ark"), experiment.root.find(data)])


def _with_cmvn_and_language(experiment: Experiment, cmvn: Path | None) -> Experiment:
    manifest, steps = experiment.manifest, experiment.preprocess.steps
    if not is_normalised(experiment) or any(isinstance(step, GlobalCmvn) for step in steps):
        cmvn = None
    elif not (cmvn or manifest.cmvn or any(isinstance(step, UtteranceCmvn) for step in steps)):
        raise InputError(
            f"{manifest.model}: its cmvn.ark is not to be found; "
            "run `espst pack` with --cmvn FILE, or --cmvn none if it was trained without"
        )
    suffix = _LANGUAGE.search(_training_set(experiment))
    side = "tgt_lang" if experiment.config.task == "st" else "src_lang"
    found = _with_found(manifest, cmvn=cmvn, **{side: suffix and suffix[1]})
    return _experiment(found, experiment.root)


def _experiment(manifest: PackManifest, root: Root) -> Experiment:
    return Experiment(replace(manifest, cmvn=None) if manifest.cmvn == NO_CMVN else manifest, root)
