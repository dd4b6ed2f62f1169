"""Score a decoding folder's translations."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from espst.base.errors import InputError, first_few
from espst.data.data_json import read_utts
from espst.decoding.results import merge_results
from espst.decoding.transcripts import Transcript, read_transcripts, words
from espst.evaluation.coverage import Coverage
from espst.evaluation.plain_texts import write_plain_texts
from espst.evaluation.score_files import LineFilter, write_lines, write_merged, write_trn
from espst.scoring.translation import Score, ScoringProtocol

logger = logging.getLogger(__name__)

_IN_BRACKETS = re.compile(r"\([^()]*\)")


class _Texts(NamedTuple):
    """A decoding folder's result, and its lines by name: `hyp`, and then the references."""

    utts: dict[str, Any]
    transcripts: list[Transcript]
    tokenised: dict[str, list[str]]
    plain: dict[str, list[str]]


@dataclass(frozen=True)
class TranslationScorer:
    protocol: ScoringProtocol
    clean: LineFilter
    remove_nonverbal: bool
    source_language: str | None = None

    def _read(self, folder: Path) -> _Texts:
        utts = merge_results(folder)
        every = read_transcripts(utts, folder)
        transcripts = [transcript for transcript in every if transcript.text] or every
        tokenised = {
            "hyp": [words(transcript.hypothesis) for transcript in transcripts],
            "ref": [transcript.text for transcript in transcripts],
            **_further_references(folder, transcripts),
        }
        tokenised = {name: self._verbal(lines) for name, lines in tokenised.items()}
        plain = {name: self._plain(lines) for name, lines in tokenised.items()}
        return _Texts(utts, transcripts, tokenised, plain)

    def score(self, folder: Path) -> tuple[dict[str, Score], Coverage]:
        """Write the merged result, the texts as they were scored, and `result.CASE.txt`.

        An utterance with no reference is left out. If none has one, there are no scores.
        """
        utts, transcripts, tokenised, plain = self._read(folder)
        hypotheses, *references = plain.values()
        coverage = Coverage.of(folder, utts, [own for own in transcripts if own.text])
        scores = self.protocol.scores(hypotheses, references) if coverage.scored else {}
        if advice := self.protocol.spacing_advice(references[0]):
            logger.warning("%s: %s", folder, advice)
        write_lines(folder / "utt_id", [transcript.id for transcript in transcripts])
        tokens = [" ".join(transcript.hypothesis) for transcript in transcripts]
        write_trn(folder / "hyp.trn.org", transcripts, tokens)
        write_trn(folder / "ref.trn.org", transcripts, [" ".join(t.reference) for t in transcripts])
        for name in plain:
            write_lines(folder / f"{name}.wrd.trn", tokenised[name])
            write_lines(folder / f"{name}.wrd.trn.detok", plain[name])
        lines = [*(score.line for score in scores.values()), str(coverage)]
        write_lines(folder / f"result.{self.protocol.case}.txt", lines)
        write_merged(folder, utts)
        self._write_plain(folder, utts)
        return scores, coverage

    def _write_plain(self, folder: Path, utts: dict[str, Any]) -> None:
        every = read_transcripts(utts, folder)
        sides = [own.text for own in every], [words(own.hypothesis) for own in every]
        pairs = zip(*map(self._plain, map(self._verbal, sides)), strict=True)
        texts = {own.id: pair for own, pair in zip(every, pairs, strict=True)}
        write_plain_texts(folder, texts, self.source_language)

    def _verbal(self, lines: list[str]) -> list[str]:
        return [_IN_BRACKETS.sub("", line) for line in lines] if self.remove_nonverbal else lines

    def _plain(self, lines: list[str]) -> list[str]:
        return self.clean(list(map(self.protocol.plain, lines)))

    def compare(self, folder: Path, baseline: Path) -> list[str]:
        """Return a line for each metric: the difference from the baseline, and its significance."""
        ours, theirs = self._read(folder), self._read(baseline)
        if ours.utts.keys() != theirs.utts.keys() or ours.plain["ref"] != theirs.plain["ref"]:
            raise InputError(
                f"{baseline}: has other utterances or references than {folder}; "
                "give a decoding of the same set"
            )
        hypotheses, *references = ours.plain.values()
        return self.protocol.compare(hypotheses, theirs.plain["hyp"], references)


def _further_references(folder: Path, transcripts: Sequence[Transcript]) -> dict[str, list[str]]:
    """Read `data_ref1.json` and so on, where ESPnet1's recipes put them."""
    references = {}
    for path in sorted(folder.glob("data_ref[0-9]*.json")):
        texts = {t.id: t.text for t in read_transcripts(read_utts(path)["utts"], path, ["text"])}
        if missing := [t.id for t in transcripts if t.id not in texts]:
            raise InputError(f"{path}: lacks {first_few(missing)}; give each utterance a reference")
        references[path.stem.removeprefix("data_")] = [texts[t.id] for t in transcripts]
    return references
