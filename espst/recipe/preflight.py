"""Check what the later stages will need, before the earlier ones take their time."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from espst.base.config import read_settings
from espst.base.errors import InputError, quiet
from espst.base.options import flags
from espst.base.user_code import code_digests
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.locating import model_file
from espst.models.run_inputs import RunInputs
from espst.recipe.description import Recipe
from espst.recipe.names import flag_of
from espst.recipe.settings import DECODING, TRAINING
from espst.recipe.stages import Stage
from espst.text.languages import base_language


def check_ahead(recipe: Recipe, stages: Sequence[Stage]) -> None:
    for stage in stages:
        if stage.number == 0 and recipe["corpus"]:
            _check_corpus(recipe)
        if stage.function == "train_model" and stage.is_of_one_system:
            _check_configs(recipe, TRAINING[recipe["task"]], "train_config", "train_config2")
            _check_starting_models(recipe)
        if stage.number == 5:
            _check_decoding(stage)
        if stage.function == "cascade" and not stage.is_custom:
            _check_recognition(recipe)


def _check_corpus(recipe: Recipe) -> None:
    """The first release wrote an absolute path into run.sh, which a copy of the project keeps."""
    corpus = Path(recipe["corpus"])
    is_fixed = corpus.is_absolute() and "corpus" not in recipe.given
    ends = (Path(*corpus.parts[index:]) for index in range(1, len(corpus.parts) * is_fixed))
    nearby = (folder / end for end in ends for folder in (Path(), Path("..")))
    if (own := next(filter(Path.exists, nearby), None)) and own.resolve() != corpus.resolve():
        raise InputError(
            f"{recipe.script} names the corpus {corpus}, but this project has its own, {own}; "
            f"set corpus={own} in {recipe.script}, or give --corpus"
        )
    if not corpus.exists():
        raise InputError(f"--corpus: no such file or folder: {corpus}")


def _check_configs(recipe: Recipe, options: type, *names: str) -> None:
    for name in (name for name in names if recipe[name]):
        if not Path(recipe[name]).is_file():
            raise InputError(f"{flag_of(name)}: no such file: {recipe[name]}")
        with quiet():  # the stage will give any warnings
            read_settings(Path(recipe[name]), flags(options))


def _check_starting_models(recipe: Recipe) -> None:
    for name in (name for name in ("asr_model", "mt_model") if recipe[name]):
        if Path(recipe[name]).exists():
            model_file(Path(recipe[name]))
        elif not Path(recipe["expdir"], "results/log").exists():  # a run goes on without it
            raise InputError(f"{flag_of(name)}: no such file or folder: {recipe[name]}")


def _check_decoding(stage: Stage) -> None:
    r = stage.recipe
    if stage.uses("decode"):
        _check_configs(r, DECODING[r["task"]], "decode_config")
    if stage.uses("score") and r["task"] != "asr" and base_language(r["tgt_lang"]) in ("ja", "ko"):
        from espst.scoring.translation import ScoringProtocol  # sacreBLEU is slow to import

        ScoringProtocol(r["tgt_lang"], by_character=r.is_true("character_level")).metrics()
    is_on_hub = stage.uses("judge_speech") and r["judge"] and not Path(r["judge"]).is_file()
    if is_on_hub and not Path(r["judge"]).is_dir() and not importlib.util.find_spec("transformers"):
        raise InputError(
            "--judge needs transformers; install espst's extra `hf`, or give --judge ''"
        )
    if r["experiment"] and not r.is_true("force"):
        _check_code(Path(r["expdir"], "results", MODEL_JSON))


def _check_code(model_json: Path) -> None:
    held = RunInputs.beside(model_json)
    for name, now in code_digests(ModelConfig.read(model_json).arguments).items():
        if held and held.digests.get(name, now) != now:
            raise InputError(
                f"{name} has changed since {model_json.parent} was trained; restore it, "
                "or give --force to decode with the new code"
            )


def _check_recognition(recipe: Recipe) -> None:
    if not (summary := Path(recipe["asr_recipe"], "exp/summary.json")).is_file():
        raise InputError(
            f"{summary} does not exist; run that recipe first, or give --asr-recipe ''"
        )
