"""A decoding folder's texts as they were scored, and its scores with their intervals."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from espst.base.errors import InputError, error_message
from espst.base.origin import Origin
from espst.base.reading import read_text
from espst.decoding.results import merge_results
from espst.decoding.transcripts import words
from espst.evaluation.score_files import scored_models
from espst.scoring.bootstrap import Estimate, Estimates, of_error_rates
from espst.scoring.translation import ScoringProtocol
from espst.text.moses import CASES
from espst.text.normalise import split_at_spaces

logger = logging.getLogger(__name__)

_LABEL = re.compile(r" ?\([^ ]*\)$")  # what ends a line of a .trn file
_LANGUAGES = {"tok:zh": "zh", "tok:ja": "ja", "tok:ko": "ko", "asian:yes": "zh"}


@dataclass(frozen=True)
class ScoredDecoding:
    """`ids` are those that count, of `decoded` in all. Error rates have no `protocol`."""

    folder: Path
    ids: Sequence[str]
    every_reference: Sequence[Sequence[str]]
    hypotheses: Sequence[str]
    protocol: ScoringProtocol | None
    cased: bool
    decoded: int = 0
    models: Mapping[Path, str] = field(default_factory=dict)

    @property
    def references(self) -> Sequence[str]:
        return self.every_reference[0]

    @cached_property
    def _estimates(self) -> dict[str, Estimates]:
        return self._of(self.hypotheses)

    @property
    def figures(self) -> dict[str, Estimate]:
        return {name: own.systems[0] for name, own in self._estimates.items()}

    @property
    def signature(self) -> str:
        """sacreBLEU's for BLEU, or empty for error rates."""
        return next(iter(self._estimates.values())).signature

    @property
    def signatures(self) -> list[str]:
        return [f"{k}|{own.signature}" for k, own in self._estimates.items() if own.signature]

    def against(self, baseline: "ScoredDecoding") -> dict[str, Estimates]:
        """Return the baseline's scores and these, with a paired test."""
        return self._of(baseline.hypotheses, self.hypotheses)

    def _of(self, *systems: Sequence[str]) -> dict[str, Estimates]:
        if self.protocol:
            found = self.protocol.estimates(self.every_reference, *systems)
            return {name.removesuffix("2"): own for name, own in found.items()}
        return of_error_rates(self.references, systems, cased=self.cased)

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


def scored_decodings(folders: Iterable[Path]) -> Iterator[ScoredDecoding]:
    """One that is under way, damaged or out of date is left out, and does not cost the others."""
    for folder in folders:
        try:
            yield replace(ScoredDecoding.read(folder), models=scored_models(folder))
        except (InputError, OSError) as error:
            logger.warning("a decoding is left out: %s", error_message(error))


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
    protocol = ScoringProtocol(language, case, "tok:char" in signed)
    paths = [folder / "ref.wrd.trn.detok", *sorted(folder.glob("ref[0-9]*.wrd.trn.detok"))]
    references = [_lines(path, len(ids)) for path in paths]
    hypotheses = _lines(folder / "hyp.wrd.trn.detok", len(ids))
    return ScoredDecoding(folder, ids, references, hypotheses, protocol, case == "tc")


def _recognitions(folder: Path, ids: Sequence[str]) -> ScoredDecoding:
    infix = ".wrd" if (folder / "hyp.wrd.trn").is_file() else ""

    def side(name: str) -> list[str]:
        lines = [_LABEL.sub("", line) for line in _lines(folder / f"{name}{infix}.trn", len(ids))]
        return lines if infix else [words(split_at_spaces(line)) for line in lines]

    references, hypotheses = side("ref"), side("hyp")
    cased = bool((origin := Origin.read(folder / "scores")) and origin.settings.get("cased"))
    return ScoredDecoding(folder, ids, [references], hypotheses, None, cased)
