"""Find the files that belong to a model, as espst's recipes and ESPnet1's lay them out."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from espst.audio.preprocess import GlobalCmvn, UtteranceCmvn
from espst.audio.sound import MEDIA_SUFFIXES
from espst.base.archive import is_archive, unpacked
from espst.base.errors import InputError
from espst.base.options import changed, flags
from espst.base.paths import recipe_above
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.loading import read_model_config
from espst.models.locating import MANIFEST, best_model, check_model_file
from espst.models.run_inputs import FILES, RunInputs
from espst.packs.experiment import Experiment
from espst.packs.features import is_normalised
from espst.packs.manifest import NGRAM_MODELS, NO_CMVN, PackManifest, Root, read_manifest
from espst.packs.pack_yaml import read_pack_yaml

_NAMED = "dict", "src_dict", "train_json"
_LANGUAGE = re.compile(r"\.([a-z]{2,3})$")  # as in train_sp.en-de.de


@contextmanager
def open_experiment(given: PackManifest) -> Iterator[Experiment]:
    """Fill in what was not given. The files of an archive last until the block ends."""
    model = given.model
    if not model.exists() or model.suffix.lower() in MEDIA_SUFFIXES:
        raise InputError(f"{model}: no such model; give a pack, or an experiment's folder")
    if not (model / "results").is_dir():  # a recipe, or its exp, stands for its latest pack
        model = _first([model / "exp/model.espst", model / "model.espst"]) or model
    check_model_file(model)
    if is_archive(model):
        with unpacked(model) as folder:
            yield in_archive(given, folder)
    elif (model / MANIFEST).is_file() or _is_an_opened_archive(model):
        yield in_archive(given, model)
    else:
        yield _in_recipe(given)


@contextmanager
def open_with_vocoder(given: PackManifest) -> Iterator[Experiment]:
    """As `open_experiment`, but the vocoder may also be named by its folder or by a pack."""
    with open_experiment(given) as experiment:
        named = experiment.manifest.vocoder
        with open_experiment(PackManifest(model=named)) if named else nullcontext() as other:
            vocoder = (other.manifest.vocoder or other.manifest.model) if other else None
            yield replace(experiment, manifest=replace(experiment.manifest, vocoder=vocoder))


def _weights(path: Path) -> Path:
    return best_model([path / "results", path], path) if path.is_dir() else path


def _is_an_opened_archive(folder: Path) -> bool:
    return any(folder.glob(f"exp/*/results/{MODEL_JSON}")) and not (folder / "path.sh").exists()


def _with_found(given: PackManifest, /, **found: Any) -> PackManifest:
    """What was given stays, even if it is empty."""
    own = {"given", *given.given, *(flag.name for flag in changed(given))} - {"model"}
    return replace(given, **{name: value for name, value in found.items() if name not in own})


def _first(paths: Iterable[Path | None]) -> Path | None:
    return next((path for path in paths if path and path.is_file()), None)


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
        model=best_model(folders, folder),
        rnnlm=lm,
        decode_config=anywhere("decode*.yaml", "*decod*.yaml"),
        fbank_config=anywhere("fbank.conf"),
        pitch_config=anywhere("pitch.conf"),
    )
    return _with_cmvn_and_language(Experiment(manifest, root), anywhere("cmvn.ark", "*cmvn*"))


def _in_recipe(given: PackManifest) -> Experiment:
    is_folder, model = given.model.is_dir(), _weights(given.model)
    root, config = Root(recipe_above(model) or Path()), read_model_config(model)[0]
    noted = read_pack_yaml(model.parent.parent, root)
    if config.is_for_synthesis:
        return Experiment(_with_found(given, **noted | {"model": model}), root)
    files = _run_files(model, config, root)
    cmvn = files.pop("cmvn")
    found = {"decode_config": _first([root.find("conf/decode.yaml")])} | noted | files
    if not (is_folder and "model" in found):  # the recipe has not said which it decoded with
        others = sorted(given.model.glob(f"results[0-9]*/{model.name}")) if is_folder else []
        found |= {"model": model, "ensemble": tuple(map(str, others))}
    experiment = Experiment(_with_found(given, **found), root)
    decoding = experiment.decoding()
    members = tuple(str(root.find(member)) for member in _listed(decoding.get("ensemble")))
    own = {"model": found["model"], "ensemble": members}
    own |= {k: root.find(decoding[k]) for k in ("rnnlm", *NGRAM_MODELS) if decoding.get(k)}
    return _with_cmvn_and_language(Experiment(_with_found(experiment.manifest, **own), root), cmvn)


def _run_files(model: Path, config: ModelConfig, root: Root) -> dict[str, Any]:
    """Return the manifest's files from the run's own copies, or the recipe if it has none."""
    held = RunInputs.beside(model)
    files = {name: held.file(name) for name in FILES} if held else recipe_files(config, root)
    found: dict[str, Any] = {k: files.get(k) for k in FILES if k in flags(PackManifest)}
    if held and (extractor := held.extractor) is not None:
        name = extractor.get("pretrained")
        found["pretrained"] = str(root.find(name)) if extractor.get("content") else name
        found["pretrained_layers"] = str(extractor.get("pretrained_layers") or "") or None
    return found


def recipe_files(
    config: ModelConfig, root: Root, recipe: Path | None = None
) -> dict[str, Path | None]:
    """Look for a training's files where recipes put them. `recipe` has conf/ and data/."""
    named = {k: root.find(v) for k in _NAMED if (v := config.arguments.get(k))}
    recipe, json = recipe or root.folder, named.get("train_json")
    cmvn = recipe / f"data/{_training_set(json)}/cmvn.ark"
    return {
        "dict": named.get("dict"),
        "src_dict": named.get("src_dict"),
        "bpemodel": _bpemodel(named.get("dict")),
        "src_bpemodel": _bpemodel(named.get("src_dict")),
        "cmvn": _first([json and json.with_name("cmvn.ark"), cmvn]),
        "fbank_config": _first([recipe / "conf/fbank.conf"]),
        "pitch_config": _first([recipe / "conf/pitch.conf"]),
    }


def _listed(text: object) -> list[str]:
    return [item.strip() for item in str(text or "").split(",") if item.strip()]


def _bpemodel(units: Path | None) -> Path | None:
    """`train_bpe8000_units_tc.txt` lists the pieces of `train_bpe8000_tc.model`."""
    return _first([units and units.with_name(units.stem.replace("_units", "") + ".model")])


def _training_set(json: Path | None) -> str:
    """The data.json is in dump/SET/deltafalse."""
    return json.parent.parent.name.removesuffix(".filtered") if json else ""


def _with_cmvn_and_language(experiment: Experiment, cmvn: Path | None) -> Experiment:
    manifest, steps = experiment.manifest, experiment.preprocess.steps
    if not is_normalised(experiment) or any(isinstance(step, GlobalCmvn) for step in steps):
        cmvn = None
    elif not (cmvn or manifest.cmvn or any(isinstance(step, UtteranceCmvn) for step in steps)):
        raise InputError(
            f"{manifest.model}: its cmvn.ark is not to be found; "
            "run `espst pack` with --cmvn FILE, or --cmvn none if it was trained without"
        )
    suffix = _LANGUAGE.search(_training_set(experiment.named("train_json")))
    side = "tgt_lang" if experiment.config.task == "st" else "src_lang"
    found = _with_found(manifest, cmvn=cmvn, **{side: suffix and suffix[1]})
    return _experiment(found, experiment.root)


def _experiment(manifest: PackManifest, root: Root) -> Experiment:
    return Experiment(replace(manifest, cmvn=None) if manifest.cmvn == NO_CMVN else manifest, root)
