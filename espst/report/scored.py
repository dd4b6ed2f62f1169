"""A decoding folder's texts as they were scored, and its scores with their intervals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espst.base.errors import InputError
from espst.base.origin import Origin
from espst.base.reading import read_text
from espst.decoding.results import merge_results
from espst.decoding.transcripts import words
from espst.scoring import error_rates
from espst.scoring.translation import CHARACTER_BLEU, RESAMPLES, ScoringProtocol
from espst.text.moses import CASES
from espst.text.normalise import split_at_spaces

_LABEL = re.compile(r" ?\([^ ]*\)$")  # what ends a line of a .trn file
_NAMES = {"bleu": "BLEU", "char_bleu": CHARACTER_BLEU, "chrf": "chrF", "ter": "TER"}
_LANGUAGES = {"tok:zh": "zh", "tok:ja": "ja", "tok:ko": "ko", "asian:yes": "zh"}


class ScoreInterval(NamedTuple):
    """A score in percent, and half the width of its 95% interval."""

    value: float
    margin: float


@dataclass(frozen=True)
class ScoredDecoding:
    """`signature` is sacreBLEU's, or empty for error rates. `ids` count, of `decoded` in all."""

    folder: Path
    ids: Sequence[str]
    references: Sequence[str]
    hypotheses: Sequence[str]
    figures: dict[str, ScoreInterval]
    signature: str
    cased: bool
    decoded: int = 0

    @classmethod
    def read(cls, folder: Path) -> "ScoredDecoding":
        every, listed = sorted(merge_results(folder)), folder / "utt_id"
        ids = read_text(listed).split("\n")[:-1] if listed.is_file() else every
        results = [path for case in CASES if (path := folder / f"result.{case}.txt").is_file()]
        if results and (folder / "hyp.wrd.trn.detok").is_file():
            scored = _translations(folder, ids, max(results, key=lambda path: path.stat().st_mtime))
        else:
            scored = _recognitions(folder, ids)
        if not any(scored.references):
            raise InputError(f"{folder}: has no references, and so no scores")
        return replace(scored, decoded=len(every))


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
    signature = next(iter(scores.values())).line.partition(" ")[0].partition("|")[2]
    return ScoredDecoding(folder, ids, references[0], hypotheses, figures, signature, case == "tc")


def _recognitions(folder: Path, ids: Sequence[str]) -> ScoredDecoding:
    infix = ".wrd" if (folder / "hyp.wrd.trn").is_file() else ""

    def side(name: str) -> list[str]:
        lines = [_LABEL.sub("", line) for line in _lines(folder / f"{name}{infix}.trn", len(ids))]
        return lines if infix else [words(split_at_spaces(line)) for line in lines]

    references, hypotheses = side("ref"), side("hyp")
    cased = bool((origin := Origin.read(folder / "scores")) and origin.settings.get("cased"))
    found, right = ([own if cased else own.lower() for own in s] for s in (hypotheses, references))
    figures = {
        name: _with_interval(error_rates.error_counts(found, right, units))
        for name, units in (("WER", error_rates.WORDS), ("CER", error_rates.CHARACTERS))
    }
    return ScoredDecoding(folder, ids, references, hypotheses, figures, "", cased)


def _with_interval(sentences: Sequence[tuple[int, int]]) -> ScoreInterval:
    """Resample the utterances' errors and lengths, as Bisani and Ney (2004) do."""
    counts, random = np.array(sentences or [(0, 0)]), np.random.default_rng(0)
    totals = [counts, *(random.choice(counts, len(counts)) for _ in range(RESAMPLES))]
    rate, *resampled = (100 * own[:, 0].sum() / max(own[:, 1].sum(), 1) for own in totals)
    return ScoreInterval(float(rate), float(np.ptp(np.percentile(resampled, [2.5, 97.5]))) / 2)
