"""Make a model's best hypotheses the targets of a data.json, to distil or to pseudo-label."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.errors import InputError, first_few
from espst.base.writing import write_json
from espst.data.data_json import parse_utterance, read_utts
from espst.data.utterances import Text
from espst.decoding.results import merge_results
from espst.decoding.transcripts import read_transcripts, words
from espst.text.dictionary import BLANK, END

logger = logging.getLogger(__name__)

Entry = dict[str, Any]

_SUFFIX = "-distilled"


class Relabelled(NamedTuple):
    """An entry whose first output is the hypothesis, and the result that this came from."""

    entry: Entry
    result: Entry


def relabel(data: Path, decoding: Path) -> tuple[dict[str, Entry], dict[str, Relabelled]]:
    """Return the entries of `data`, and those that have a usable hypothesis in `decoding`."""
    utts, results = read_utts(data)["utts"], merge_results(decoding)
    if missing := sorted(utts.keys() - results.keys()):
        raise InputError(f"{decoding}: lacks {first_few(missing)}; decode {data} into it")
    read_transcripts(results, decoding, ("rec_token", "rec_tokenid"))  # refuses a damaged one
    usable = {}
    for key, reference in _references(utts, data):
        if target := _as_target(best := results[key]["output"][0], reference):
            outputs = [target, *utts[key].get("output", [])[1:]]
            usable[key] = Relabelled(utts[key] | {"output": outputs}, best)
    if unusable := sorted(utts.keys() - usable.keys()):
        logger.warning("%s: %s are empty or cut short; left out", decoding, first_few(unusable))
    return utts, usable


def _references(utts: dict[str, Entry], path: Path) -> Iterator[tuple[str, Text]]:
    for key, entry in utts.items():
        try:
            yield key, parse_utterance(key, entry, speech=bool(entry.get("input"))).target
        except ValueError as error:
            raise InputError(f"{path}: {key}: {error}") from None


def _pairs(tokens: object, ids: str) -> list[tuple[str, str]]:
    pairs = zip(str(tokens).split(" "), ids.split(), strict=False)
    return [(token, index) for token, index in pairs if token not in (BLANK, END)]


def _as_target(result: Entry, reference: Text) -> Entry | None:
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


def distil(data: Path, decoding: Path, out: Path, keep_references: bool) -> None:
    """Write `data` with the folder's best hypotheses as its targets (Kim and Rush, 2016)."""
    if out.resolve() == data.resolve():
        raise InputError(f"{out}: is the input, whose references would be lost; give another file")
    utts, usable = relabel(data, decoding)
    taught = {key + _SUFFIX * keep_references: own.entry for key, own in usable.items()}
    write_json(out, {"utts": utts | taught if keep_references else taught})
