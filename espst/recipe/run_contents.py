"""Make a run hold what it is decoded and packed with, and say so in its pack.yaml."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espst.base.digests import digest, digests
from espst.base.errors import InputError
from espst.base.origin import Origin, tell_stage
from espst.base.writing import copy_file
from espst.models.config import MODEL_JSON
from espst.models.locating import PACK_YAML
from espst.packs.pack_yaml import update_pack_yaml
from espst.recipe.moving_aside import LATEST_PACK, move_pack_aside

logger = logging.getLogger(__name__)

_FILES = {
    "decode_config": "decode.yaml",
    "ngram_model": "ngram.arpa",
    "src_ngram_model": "src_ngram.arpa",
}
_FOLDERS = {"rnnlm": "lm", "vocoder": "vocoder"}


def hold_for_packing(run: Path, given: Mapping[str, Any], is_first_seen: bool = False) -> None:
    """Copy in the decoding config, language models and vocoder. A pack of other ones moves aside.

    Args:
        given: options of `espst pack`, with paths from the recipe. None removes one.
        is_first_seen: the run has no record yet, and its pack is taken to be of these.
    """
    values, copies = dict(given), dict[Path, Path]()
    for name, held_as in _FILES.items():
        if file := given.get(name):
            copies[run / held_as], values[name] = Path(file), held_as
    for name, folder in _FOLDERS.items():
        if model := given.get(name):
            values[name] = f"{folder}/{Path(model).name}"
            copies |= {run / folder / own.name: own for own in (model, model.with_name(MODEL_JSON))}
    models = [Path(path) for path in (given.get("model"), *given.get("ensemble", ())) if path]
    if models:
        first, *others = (os.path.relpath(path, run) for path in models)
        values |= {"model": first, "ensemble": ",".join(others)}
    else:
        values |= {"model": None, "ensemble": None}
    said = {name: str(value) for name, value in values.items() if value not in (None, "", ())}
    said.pop("vad", None)  # the scores are of the corpus's own segments
    sources = digests([*copies.values(), *models])
    origin = Origin.of(run / PACK_YAML, {"values": said, "digests": [*sources.values()]}, [])
    if not is_first_seen:
        _move_other_pack_aside(run, origin)
    for held, source in copies.items():
        if digest(held) != sources[source]:
            copy_file(source, held)
    update_pack_yaml(run, values)
    if models:
        origin.write([run / PACK_YAML, *copies])
        tell_stage(sources, {})


def _move_other_pack_aside(run: Path, origin: Origin) -> None:
    earlier, pack = Origin.read(origin.product), run / LATEST_PACK.name
    if pack.is_file() and not (earlier and earlier.matches(origin)):
        logger.info("the earlier pack is now %s", move_pack_aside(pack))


def vad_for(data: Path) -> str | None:
    """Choose by some utterances of a data directory, if its sound is there."""
    from espst.audio.vad_choice import vad_for_utterances
    from espst.kaldi.datadir import DataDir

    try:
        own = DataDir.read(data)
        sources = own.table("wav.scp")
        segments = sorted(own.segments().values(), key=lambda segment: segment.recording)
        return vad_for_utterances((sources[one.recording], one.channel, one) for one in segments)
    except (InputError, ValueError):
        return None
