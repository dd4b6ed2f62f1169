"""Pseudo-labelling: write a data.json from a model's most confident hypotheses."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from espst.base.errors import InputError, first_few
from espst.base.options import argument, option
from espst.base.writing import write_json
from espst.data.data_json import read_utts
from espst.decoding.relabel import Entry, relabel
from espst.kaldi.tables import read_table
from espst.scoring.error_rates import CHARACTERS, error_rate

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    json: Path = argument("the untranscribed speech's data.json")
    decodedir: Path = argument("the folder of a model's decoding of it")
    out: Path = argument("the data.json to write")
    keep: float = option("the share to keep, from the most confident down", 0.8, low=0, high=1)
    min_confidence: float = option("and none that is less confident", 0.0, low=0, high=1)
    utt2uniq: Path | None = option(
        "a table of each copy's original, as speed perturbation writes: the copies share a label",
        None,
        bare=True,
    )
    paired: Path | None = option("a data.json of real pairs, to add to them", None)
    repeat: int = option("how many times, to give them more weight", 1, low=1, high=1000)

    def __post_init__(self) -> None:
        if self.repeat > 1 and not self.paired:
            raise InputError("--repeat is for the real pairs; give --paired")


def write_pseudo_labels(options: LabelOptions) -> None:
    if options.out.resolve() in {p.resolve() for p in (options.json, options.paired) if p}:
        raise InputError(f"{options.out}: is an input, which would be lost; give another file")
    utts, usable = relabel(options.json, options.decodedir)
    rated = {key: _confidence(own.result, key, options.decodedir) for key, own in usable.items()}
    entries = {key: own.entry for key, own in usable.items()}
    for copies in _copies(entries, options.utt2uniq) if options.utt2uniq else ():
        label = _consensus([entries[key]["output"][0] for key in copies])
        for key in copies:
            entries[key] = entries[key] | {"output": [label, *entries[key]["output"][1:]]}
        rated |= dict.fromkeys(copies, fmean(rated[key] for key in copies))
    best = sorted(rated, key=lambda key: (-rated[key], key))[: round(options.keep * len(utts))]
    if not (kept := [key for key in best if rated[key] >= options.min_confidence]):
        raise InputError(
            f"{options.decodedir}: no hypothesis is kept; raise --keep, lower --min-confidence, "
            "or decode with a better model"
        )
    labelled = {key: entries[key] | {"confidence": round(rated[key], 4)} for key in kept}
    pairs = _repeated(options.paired, options.repeat) if options.paired else {}
    if shared := sorted(pairs.keys() & utts.keys()):
        raise InputError(
            f"{options.json}: {first_few(shared)} are in {options.paired} too; remove them from one"
        )
    write_json(options.out, {"utts": labelled | pairs})
    figures = len(kept), len(utts), rated[kept[-1]], len(pairs)
    logger.info("%s: %d of %d, down to a confidence of %.3f, and %d pairs", options.out, *figures)


def _copies(keys: Iterable[str], path: Path) -> Iterable[list[str]]:
    originals, groups = read_table(path), defaultdict(list)
    for key in keys:
        if key not in originals:
            raise InputError(f"{path} lacks {key}; give the table of this speech")
        groups[originals[key]].append(key)
    return groups.values()


def _consensus(labels: Sequence[Entry]) -> Entry:
    """Return the consensus label: the one with the lowest CER against all the copies' labels."""
    texts = [label["text"] for label in labels]
    return min(labels, key=lambda own: error_rate([own["text"]] * len(texts), texts, CHARACTERS))


def _confidence(result: Entry, key: str, folder: Path) -> float:
    """Return the geometric mean of the token probabilities, from the search's score."""
    if not isinstance(score := result.get("score"), int | float):
        raise InputError(f"{folder}: {key} lacks `score`; decode again")
    per_token = score / len(result["rec_tokenid"].split())
    return 0.0 if math.isnan(per_token) else math.exp(min(per_token, 700))


def _repeated(path: Path, times: int) -> dict[str, Entry]:
    utts = read_utts(path)["utts"]
    suffixes = ["", *(f"-copy{number}" for number in range(2, times + 1))]
    return {key + suffix: entry for suffix in suffixes for key, entry in utts.items()}
