"""Score a decoding folder, and record the scores in the recipe's summary."""

import re
from collections.abc import Mapping
from pathlib import Path

from espst.base.errors import InputError
from espst.base.reading import read_json
from espst.base.writing import write_json, write_text
from espst.inference.results import MERGED, best_pairs, gather
from espst.scoring.translation import Protocol, Score

_IN_BRACKETS = re.compile(r"\([^()]*\)")


def score_folder(folder: Path, protocol: Protocol, remove_nonverbal: bool) -> dict[str, Score]:
    """Write the merged result, the texts as they were scored, and `result.CASE.txt`."""
    utts = gather(folder)
    pairs = best_pairs(utts, folder)

    def plain(text: str) -> str:
        return protocol.plain(_IN_BRACKETS.sub("", text) if remove_nonverbal else text)

    hypotheses = [plain(pair.hypothesis) for pair in pairs.values()]
    references = [plain(pair.reference) for pair in pairs.values()]
    scores = protocol.scores(hypotheses, references)
    write_json(folder / MERGED, {"utts": utts})
    files = {
        "utt_id": list(pairs),
        "hyp.wrd.trn.detok": hypotheses,
        "ref.wrd.trn.detok": references,
        f"result.{protocol.case}.txt": [score.line for score in scores.values()],
    }
    for name, lines in files.items():
        write_text(folder / name, "".join(f"{line}\n" for line in lines))
    return scores


def update_summary(path: Path, name: str, scores: Mapping[str, Score], folder: Path) -> None:
    """Set one test set's entry, and leave the others."""
    summary = read_json(path) if path.exists() else {}
    if not isinstance(summary, dict):
        raise InputError(f"{path}: is not a summary of scores; remove it")
    figures = {metric: round(score.value, 2) for metric, score in scores.items()}
    write_json(path, summary | {name: figures | {"result": str(folder / MERGED)}})
