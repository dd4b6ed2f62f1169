"""Distillation by sequence (Kim and Rush, 2016): train on a teacher's translations."""

import logging
from pathlib import Path
from typing import Any

from espst.base.errors import InputError, first_few
from espst.base.writing import write_json
from espst.data.data_json import DataJson, read_utts
from espst.data.utterances import Text
from espst.inference.results import gather
from espst.inference.transcripts import read_transcripts, words
from espst.text.dictionary import BLANK, END

logger = logging.getLogger(__name__)

_SUFFIX = "-distilled"


def distil(data: Path, decoding: Path, out: Path, keep_references: bool) -> None:
    """Write `data` with the best hypotheses in the folder `decoding` as its first outputs."""
    if out.resolve() == data.resolve():
        raise InputError(f"{out}: is the input, whose references would be lost; give another file")
    utts, results = read_utts(data)["utts"], gather(decoding)
    utterances = DataJson.read(data, any(entry.get("input") for entry in utts.values())).utterances
    if missing := sorted(utts.keys() - results.keys()):
        raise InputError(f"{decoding}: lacks {first_few(missing)}; decode {data} into it")
    read_transcripts(results, decoding, ("rec_token", "rec_tokenid"))  # refuses a damaged one
    taught, unusable = {}, []
    for utterance in utterances:
        key = utterance.id
        if target := _as_target(results[key]["output"][0], utterance.target):
            outputs = [target, *utts[key].get("output", [])[1:]]
            taught[key + _SUFFIX * keep_references] = utts[key] | {"output": outputs}
        else:
            unusable.append(key)
    if unusable:
        logger.warning("%s: %s are empty or cut short; left out", decoding, first_few(unusable))
    write_json(out, {"utts": utts | taught if keep_references else taught})


def _pairs(tokens: object, ids: str) -> list[tuple[str, str]]:
    pairs = zip(str(tokens).split(" "), ids.split(), strict=False)
    return [(token, index) for token, index in pairs if token not in (BLANK, END)]


def _as_target(result: dict[str, Any], reference: Text) -> dict[str, Any] | None:
    pairs = _pairs(result["rec_token"], result["rec_tokenid"])
    if result.get("truncated") or not pairs:
        return None
    first = _pairs(reference.entry.get("token"), reference.tokenid)[:1]
    language = [pair for pair in first if pair[0].startswith("<2")]  # it is given, not predicted
    tokens, ids = zip(*language, *pairs, strict=True)
    target = {"name": "target1", "text": words(tokens), "token": " ".join(tokens)}
    match reference.entry.get("shape"):
        case [_, vocabulary]:
            return target | {"tokenid": " ".join(ids), "shape": [len(ids), vocabulary]}
    return target | {"tokenid": " ".join(ids)}
