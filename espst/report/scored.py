"""A decoding folder's texts as they were scored, and its scores with their intervals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espst.base.errors import InputError
from espst.base.reading import read_text
from espst.decoding.results import merge_results
from espst.decoding.transcripts import words
from espst.scoring.alignment import align
from espst.scoring.translation import RESAMPLES, ScoringProtocol
from espst.text.moses import CASES

_LABEL = re.compile(r" ?\([^ ]*\)$")  # what ends a line of a .trn file
_NAMES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
_LANGUAGES = {"tok:zh": "zh", "tok:ja": "ja", "tok:ko": "ko", "asian:yes": "zh"}


class ScoreInterval(NamedTuple):
    """A score in percent, and half the width of its 95% interval."""

    value: float
    margin: float


@dataclass(frozen=True)
class ScoredDecoding:
    """`signature` is sacreBLEU's, or empty for error rates."""

    folder: Path
    ids: Sequence[str]
    references: Sequence[str]
    hypotheses: Sequence[str]
    figures: dict[str, ScoreInterval]
    signature: str
    cased: bool

    @classmethod
    def read(cls, folder: Path) -> "ScoredDecoding":
        ids = sorted(merge_results(folder))
        results = [path for case in CASES if (path := folder / f"result.{case}.txt").is_file()]
        if results and (folder / "hyp.wrd.trn.detok").is_file():
            return _translations(folder, ids, max(results, key=lambda path: path.stat().st_mtime))
        return _recognitions(folder, ids)


def _lines(path: Path, count: int) -> list[str]:
    lines = read_text(path).removesuffix("\n").split("\n")
    if len(lines) != count:
        raise InputError(f"{path}: has {len(lines)} lines for {count} utterances; score it again")
    return lines


def _translations(folder: Path, ids: Sequence[str], result: Path) -> ScoredDecoding:
    """Score again as the result's signatures say, since it may have no intervals."""
    signed = read_text(result).replace("tok.", "tok:")  # as sacreBLEU 1 wrote it
    language = next((code for sign, code in _LANGUAGES.items() if sign in signed), "")
    case = result.stem.removeprefix("result.")
    protocol = ScoringProtocol(language, case, "tok:char" in signed, confidence=True)
    paths = [folder / "ref.wrd.trn.detok", *sorted(folder.glob("ref[0-9]*.wrd.trn.detok"))]
    references = [_lines(path, len(ids)) for path in paths]
    hypotheses = _lines(folder / "hyp.wrd.trn.detok", len(ids))
    scores = protocol.scores(hypotheses, references)
    figures = {_NAMES[name]: ScoreInterval(own.value, own.margin) for name, own in scores.items()}
    signature = scores["bleu"].line.partition(" ")[0].removeprefix("BLEU|")
    return ScoredDecoding(folder, ids, references[0], hypotheses, figures, signature, case == "tc")


def _recognitions(folder: Path, ids: Sequence[str]) -> ScoredDecoding:
    infix = ".wrd" if (folder / "hyp.wrd.trn").is_file() else ""

    def side(name: str) -> list[str]:
        lines = [_LABEL.sub("", line) for line in _lines(folder / f"{name}{infix}.trn", len(ids))]
        return lines if infix else [words(line.split()) for line in lines]

    references, hypotheses = side("ref"), side("hyp")
    figures = {
        name: _error_rate(references, hypotheses, units)
        for name, units in (("WER", str.split), ("CER", str))
    }
    return ScoredDecoding(folder, ids, references, hypotheses, figures, "", cased=False)


def _error_rate(
    references: Sequence[str], hypotheses: Sequence[str], units: Callable[[str], Sequence[str]]
) -> ScoreInterval:
    """Resample the utterances, as Bisani and Ney (2004) do."""
    texts = zip(references, hypotheses, strict=True)
    pairs = [(units(reference.lower()), units(found.lower())) for reference, found in texts]
    counts = np.array([(sum(c.kind != "C" for c in align(r, h)), len(r)) for r, h in pairs])
    random = np.random.default_rng(0)
    totals = [counts, *(random.choice(counts, len(counts)) for _ in range(RESAMPLES))]
    rate, *resampled = (100 * own[:, 0].sum() / max(own[:, 1].sum(), 1) for own in totals)
    return ScoreInterval(float(rate), float(np.ptp(np.percentile(resampled, [2.5, 97.5]))) / 2)
