"""Take over a recipe's folder that has no records, such as one that the first release ran."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.base.origin import Origin
from espst.base.paths import STATE
from espst.base.user_code import code_digests
from espst.evaluation.summary import LATEST_SUMMARY, read_summary, update_summary
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.run_inputs import FILES, RUN_INPUTS, RunInputs
from espst.recipe import relocation, stage_records
from espst.recipe.description import Recipe
from espst.recipe.stages import Stage


def adopt_folder(recipe: Recipe, stages: Sequence[Stage]) -> None:
    if not Origin.read(marker := STATE / "recipe"):
        upgrade(Path(recipe["dumpdir"]))
        Origin.of(marker, {}, []).write()
    newest = 0.0
    for stage in (stage for stage in stages if stage.is_for_data and stage.number >= 0):
        unfinished = Path(f"exp/.due.{stage.number}")  # the first release's sign of that
        if record := stage_records.read_record(stage):
            newest = newest if record.notes.get("is_adopted") else stage_records.recorded_at(stage)
        elif stage.product.exists() and stage.product.stat().st_mtime > newest:
            stage_records.adopt(stage, is_finished=not unfinished.exists())
        unfinished.unlink(missing_ok=True)


def upgrade(dump: Path) -> None:
    """Make the paths relative, and give each run its inputs and scores. No weight changes."""
    dumps = sorted(dump.rglob("feats.scp"))
    former = relocation.former_place(dumps)
    relocation.make_features_relative(
        [*dump.rglob("*.json"), *Path("exp").glob("*/labels*/train.json")], former
    )
    relocation.make_relative([*Path("data").glob("*/*.scp"), *reversed(dumps)], former)
    for run in sorted(Path("exp").glob("*/")):
        if bare := [
            p.parent
            for p in (*run.glob(MODEL_JSON), *run.glob(f"*/{MODEL_JSON}"))
            if not RunInputs.beside(p)
        ]:
            with suppress(InputError):  # a damaged run says so when it is used
                _hold_inputs(
                    run, [folder for folder in bare if not folder.name.startswith("previous.")]
                )
    for name, entry in read_summary(LATEST_SUMMARY).items():
        if result := entry.pop("result", None):
            update_summary(LATEST_SUMMARY, name, entry, Path(result), digits=4)


def _hold_inputs(run: Path, trainings: Sequence[Path]) -> None:
    """The run's pack has the files that it was scored with, and the recipe may have later ones."""
    from espst.data.data_json import DataJson
    from espst.packs.discovery import open_experiment, recipe_files
    from espst.packs.features import speech_frames
    from espst.packs.holding import hold_files
    from espst.packs.manifest import PackManifest, Root
    from espst.packs.pack_yaml import read_pack_yaml
    from espst.recipe.run_contents import hold_for_packing

    with ExitStack() as opened:
        packed: dict[str, Any] = {}
        if (pack := run / "model.espst").is_file():
            packed = vars(opened.enter_context(open_experiment(PackManifest(model=pack))).manifest)
        for folder in trainings:
            config = ModelConfig.read(folder / MODEL_JSON)
            found = recipe_files(config, Root(Path()))
            own = {name: packed[name] for name in FILES if packed.get(name) and found.get(name)}
            hold_files(
                folder, config, found | own if folder.name.startswith("results") else found, None
            )
            valid = Path(config.arguments.get("valid_json") or "")
            is_speech = valid.is_file() and config.task in ("st", "asr")
            frames = speech_frames(DataJson.read(valid).utterances) if is_speech else []
            RunInputs(folder / RUN_INPUTS, code_digests(config.arguments), None, frames).write()
        if noted := read_pack_yaml(run, Root(Path())):
            scored_with = {name: packed[name] for name in ("decode_config",) if packed.get(name)}
            hold_for_packing(run, noted | scored_with, is_first_seen=True)
