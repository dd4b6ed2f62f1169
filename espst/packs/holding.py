"""Copy into a run's folder what its weights need, before the recipe can change it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.audio.extraction import DUMPED_CMVN
from espst.audio.preprocess import GlobalCmvn
from espst.base.distinct import distinct
from espst.base.paths import recipe_above
from espst.base.writing import atomic_open, copy_file, write_text
from espst.data.data_json import DataJson
from espst.kaldi.feature_store import origins_of
from espst.models.config import MODEL_JSON, ModelConfig
from espst.models.run_inputs import (
    FILES,
    RUN_INPUTS,
    SENTENCES,
    RunInputs,
    held_statistics,
    sentence_digests,
)
from espst.packs.discovery import recipe_files
from espst.packs.features import speech_frames
from espst.packs.manifest import Root


def hold_inputs(
    folder: Path, config: ModelConfig, digests: Mapping[str, str], train: DataJson, valid: DataJson
) -> None:
    """Write `model.inputs` in a run's folder.

    The training features' records say how they were made. Without records, the files are taken
    from where recipes put them.
    """
    found = recipe_files(config, Root(Path()), recipe_above(folder / MODEL_JSON) or Path())
    origins = origins_of(train.some_locations())
    extractor = origins[0].settings.get("extractor") if origins else None
    if origins and "cmvn" in origins[0].settings:
        found["cmvn"] = origins[0].product.with_name(DUMPED_CMVN)
    hold_files(folder, config, found, extractor)
    if config.task:
        with atomic_open(folder / RUN_INPUTS / SENTENCES) as file:
            file.write(distinct(sentence_digests(u.target.tokenid for u in train.utterances)).data)
    RunInputs(folder / RUN_INPUTS, digests, extractor, speech_frames(valid.utterances)).write()


def hold_files(
    folder: Path,
    config: ModelConfig,
    found: Mapping[str, Path | None],
    extractor: Mapping[str, Any] | None,
) -> None:
    for option, name in FILES.items():
        held, source = folder / RUN_INPUTS / name, found.get(option)
        if extractor is not None and option.endswith("_config"):
            source = None
        if extractor and option in extractor:
            write_text(held, extractor[option])
        elif source and source.is_file():
            copy_file(source, held)
        else:
            held.unlink(missing_ok=True)
    for index, step in enumerate(config.training_steps(folder / MODEL_JSON)):
        if isinstance(step, GlobalCmvn) and step.stats.is_file():
            copy_file(step.stats, held_statistics(folder / MODEL_JSON, index))
