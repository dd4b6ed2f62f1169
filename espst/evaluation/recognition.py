"""Score a decoding folder's recognitions, into the files that ESPnet1 makes with sclite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.writing import write_text
from espst.decoding.results import merge_results
from espst.decoding.transcripts import Transcript, read_transcripts, words
from espst.evaluation.coverage import Coverage
from espst.evaluation.plain_texts import write_plain_texts
from espst.evaluation.score_files import LineFilter, write_lines, write_merged, write_trn
from espst.scoring import error_rates
from espst.scoring.error_report import ErrorReport, Sentence
from espst.text import moses
from espst.text.dictionary import SPACE
from espst.text.normalise import split_at_spaces

Tokens = Sequence[str]


@dataclass(frozen=True)
class Level:
    """One way to score: what it makes of tokens, and its files' infix, as in `result.wrd.txt`."""

    infix: str
    units: Callable[[Tokens], Tokens]
    cased: bool = False


def _text(tokens: Tokens) -> str:
    return moses.unescape(words(tokens))


def _plain_words(tokens: Tokens) -> str:
    return moses.detokenise(words(tokens), "en")


def _bare_tokens(tokens: Tokens) -> Tokens:
    bare = (t if t == SPACE else moses.remove_punctuation(moses.unescape(t), "") for t in tokens)
    return [token for token in bare if token]


TOKENS = Level("", lambda tokens: tokens)
WORDS = Level(".wrd", lambda tokens: split_at_spaces(words(tokens)))
BARE_TOKENS = Level("", _bare_tokens)
BARE_WORDS = Level(".wrd", lambda own: moses.remove_punctuation(_plain_words(own), "").split())
CASED_TOKENS = Level(".tc", TOKENS.units, cased=True)
CASED_WORDS = Level(".wrd.tc", lambda tokens: _plain_words(tokens).split(), cased=True)


@dataclass(frozen=True)
class AsrResults:
    """`transcripts` are those that have a reference, or all if none has."""

    folder: Path
    transcripts: Sequence[Transcript]

    @classmethod
    def gather(cls, folder: Path, clean: LineFilter, cased: bool) -> tuple["AsrResults", Coverage]:
        """Write the merged result, and pass both sides' tokens through `clean`."""
        utts = merge_results(folder)
        every = read_transcripts(utts, folder, ("rec_token", "token"))
        read = (scored := [transcript for transcript in every if transcript.reference]) or every
        hypotheses = clean([" ".join(transcript.hypothesis) for transcript in read])
        references = clean([" ".join(transcript.reference) for transcript in read])
        write_lines(folder / "utt_id", [transcript.id for transcript in read])
        write_merged(folder, utts, {"cased": cased})
        write_plain_texts(folder, {t.id: (_text(t.reference), _text(t.hypothesis)) for t in every})
        sides = zip(
            read, map(split_at_spaces, hypotheses), map(split_at_spaces, references), strict=True
        )
        cleaned = [own._replace(hypothesis=found, reference=right) for own, found, right in sides]
        return cls(folder, cleaned), Coverage.of(folder, utts, scored)

    def report(self, level: Level) -> ErrorReport:
        sentences = [
            Sentence.of(
                t.speaker, t.id, level.units(t.reference), level.units(t.hypothesis), level.cased
            )
            for t in self.transcripts
        ]
        return ErrorReport(sentences, level.cased)

    def write(self, level: Level) -> tuple[Path, ErrorReport]:
        """Write `ref.trn`, `hyp.trn` and `result.txt`, each with the level's infix."""
        report, transcripts = self.report(level), self.transcripts
        references = [transcript.reference for transcript in transcripts]
        sides = {"ref": references, "hyp": [transcript.hypothesis for transcript in transcripts]}
        for name, side in sides.items():
            lines = [" ".join(level.units(tokens)) for tokens in side]
            write_trn(self.folder / f"{name}{level.infix}.trn", transcripts, lines)
        write_text(path := self.folder / f"result{level.infix}.txt", report.text())
        return path, report

    def rates(self, by_word: Level) -> dict[str, float]:
        """Return WER, and CER over the same words and their spaces, whatever the tokens are."""
        sides = ((own.hypothesis, own.reference) for own in self.transcripts)
        fold = str if by_word.cased else str.lower
        lines = [[fold(" ".join(by_word.units(tokens))) for tokens in pair] for pair in sides]
        found, right = zip(*lines, strict=True)
        units = {"wer": error_rates.WORDS, "cer": error_rates.CHARACTERS} if any(right) else {}
        return {
            name: 100 * error_rates.error_rate(found, right, own) for name, own in units.items()
        }
