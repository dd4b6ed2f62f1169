"""ESPnet1's result JSON: write an utterance's entry, and gather a decoding folder's files."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from espst.base.errors import InputError, first_few
from espst.base.origin import Origin, record_of
from espst.base.paths import previous, relative
from espst.data.data_json import SHARD, read_utts, upgrade
from espst.data.utterances import Utterance
from espst.search.hypotheses import Hypothesis
from espst.text.dictionary import SPACE, Dictionary, with_bytes_decoded

logger = logging.getLogger(__name__)

MERGED_RESULT = "data.json"
TRANSCRIPT = "rec_transcript"  # in an utterance's entry
_SHARD_NAME = re.compile(r"data\.(\d+)\.json")


def result_entry(
    utterance: Utterance, nbest: Sequence[Hypothesis], dictionary: Dictionary
) -> dict[str, Any]:
    outputs = []
    for rank, hypothesis in enumerate(nbest, 1):
        tokens = dictionary.decode(hypothesis.tokens)
        output = {
            **utterance.target.entry,
            "name": f"{utterance.target.entry.get('name', '')}[{rank}]",
            "rec_text": with_bytes_decoded(tokens).replace(SPACE, " "),
            "rec_token": " ".join(tokens),
            "rec_tokenid": " ".join(map(str, hypothesis.tokens)),
            "score": hypothesis.score,
        }
        outputs.append(output | ({"truncated": True} if hypothesis.truncated else {}))
    speaker = {} if utterance.speaker is None else {"utt2spk": utterance.speaker}
    return {"output": outputs, **speaker}


def decoding_origin(result: Path, models: Sequence[Path]) -> Origin:
    """The paths are relative, so that the record holds when its experiment is moved."""
    result, *models = (Path(relative(path)) for path in (result, *models))
    return Origin.of(result, {}, models)


def result_files(folder: Path) -> list[Path]:
    """Return the files that decoding wrote: the parts, or else the one whole result."""
    parts = sorted(path for path in folder.glob("data.*.json") if _SHARD_NAME.fullmatch(path.name))
    return parts or [folder / MERGED_RESULT]


def set_rivals_aside(result: Path) -> None:
    """Move away an earlier decoding that scoring would read instead of `result`, or write over."""
    whole, rivals = result.with_name(MERGED_RESULT), list[Path]()
    if result == whole:
        rivals = [path for path in result_files(result.parent) if path != whole]
    elif _SHARD_NAME.fullmatch(result.name) and record_of(whole).exists():
        rivals = [whole]
    if rivals:
        (aside := previous(result.parent / "data")).mkdir(exist_ok=True)
        for path in (*rivals, *map(record_of, rivals)):
            with suppress(FileNotFoundError):  # another part's job may have been first
                path.rename(aside / path.name)
        logger.warning("%s held an earlier decoding; it is now in %s", result.parent, aside)


def merge_results(folder: Path) -> dict[str, Any]:
    """Merge `data.1.json`, `data.2.json` and so on, refusing a set that is not one whole run."""
    if unfinished := sorted(folder.glob(".data.*json.journal")):
        raise InputError(f"{unfinished[0]}: a decoding has not finished; run it again")
    names = ((_SHARD_NAME.fullmatch(path.name), path) for path in folder.glob("data.*.json"))
    shards = {int(match[1]): read_utts(path) for match, path in names if match}
    if not shards:
        if not (folder / MERGED_RESULT).is_file():
            raise InputError(f"{folder}: holds no data.N.json or data.json; decode first")
        return dict(read_utts(folder / MERGED_RESULT)["utts"])
    _check_complete(folder, shards)
    utts: dict[str, Any] = {}
    for number, shard in sorted(shards.items()):
        if repeated := sorted(utts.keys() & shard["utts"].keys()):
            raise InputError(
                f"{folder / f'data.{number}.json'}: repeats {first_few(repeated, 2)}, so it is "
                "left from an earlier run; remove the folder's data.N.json and decode again"
            )
        utts |= shard["utts"]
    _check_not_superseded(folder, utts)
    return utts


def _check_not_superseded(folder: Path, utts: Mapping[str, Any]) -> None:
    whole, last = folder / MERGED_RESULT, max(p.stat().st_mtime for p in result_files(folder))
    if whole.is_file() and whole.stat().st_mtime > last and read_utts(whole)["utts"] != utts:
        raise InputError(
            f"{folder}: data.json is newer than data.N.json, and holds other results; "
            "remove whichever you do not want scored"
        )


def _check_complete(folder: Path, shards: Mapping[int, Mapping[str, Any]]) -> None:
    read = (upgrade(shard.get(SHARD), folder / f"data.{n}.json") for n, shard in shards.items())
    marks = list(filter(None, read))
    counts = {mark["count"] for mark in marks if isinstance(mark.get("count"), int)}
    if len(counts) > 1:
        raise InputError(
            f"{folder}: mixes runs of {' and '.join(map(str, sorted(counts)))} jobs; "
            "remove its data.N.json and decode again"
        )
    if len({str(mark.get("system")) for mark in marks}) > 1:
        raise InputError(f"{folder}: mixes results of different models or options; decode again")
    expected = range(1, max([*counts, *shards]) + 1)
    if missing := [f"data.{number}.json" for number in expected if number not in shards]:
        raise InputError(f"{folder}: lacks {first_few(missing)}; decode again")
