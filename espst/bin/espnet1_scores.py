"""Moses's BLEU scripts and SCTK's sclite, as ESPnet1's recipes call them."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError, first_few
from espst.base.options import argument, option
from espst.base.reading import numbered_lines
from espst.bin.parser import UsageError, plain_parser
from espst.bin.streams import read_lines
from espst.scoring.error_report import ErrorReport, Sentence


@dataclass(frozen=True, kw_only=True)
class BleuOptions:
    references: list[Path] = argument("files, or the stem of STEM0, STEM1 and so on")
    lowercase: bool = option("ignore case", False, aliases=("-lc",), switch=True)

    def files(self) -> list[Path]:
        candidates = (Path(f"{self.references[0]}{number}") for number in itertools.count())
        numbered = list(itertools.takewhile(Path.exists, candidates))
        is_stem = bool(numbered) and not self.references[0].exists()
        return [*numbered, *self.references[is_stem:]]


def _print_bleu(options: BleuOptions, tokeniser: str) -> None:
    from sacrebleu.metrics.bleu import BLEU

    hypotheses, references = read_lines(), {path: read_lines(path) for path in options.files()}
    for path, lines in references.items():
        if len(lines) != len(hypotheses) or not lines:
            raise InputError(
                f"{path}: has {len(lines)} lines, and standard input has {len(hypotheses)}; "
                "give one translation for each reference"
            )
    metric = BLEU(options.lowercase, force=True, tokenize=tokeniser, smooth_method="none")
    bleu = metric.corpus_score(hypotheses, list(references.values()))
    print(
        f"BLEU = {bleu.score:.2f}, {'/'.join(f'{p:.1f}' for p in bleu.precisions)} "
        f"(BP={bleu.bp:.3f}, ratio={bleu.ratio:.3f}, "
        f"hyp_len={bleu.sys_len}, ref_len={bleu.ref_len})"
    )


def multi_bleu(options: BleuOptions) -> None:
    _print_bleu(options, "none")


def multi_bleu_detok(options: BleuOptions) -> None:
    _print_bleu(options, "13a")


def _read_trn(path: Path) -> dict[str, list[str]]:
    sentences = {}
    for number, line in numbered_lines(path):
        match = re.fullmatch(r"(.*)\(([^()]+)\)", line)
        if not match or match[2] in sentences:
            raise InputError(f"{path}:{number}: end each line with an id of its own, as `(spk-1)`")
        sentences[match[2]] = match[1].split()
    return sentences


def sclite(argv: Sequence[str]) -> None:
    parser = plain_parser("sclite", "Print the error rates and alignments of two .trn files")
    for flag, side in (("-r", "references"), ("-h", "hypotheses")):
        parser.add_argument(flag, nargs="+", required=True, help=f"the {side}, and then `trn`")
    parser.add_argument("-i", choices=("rm", "swb", "spu_id"), help="ids start with the speaker")
    parser.add_argument("-o", nargs="+", choices=("all", "sum", "pralign", "stdout"))
    parser.add_argument("-e", choices=("utf-8",))
    parser.add_argument("-s", action="store_true", help="case counts")
    given = parser.parse_args(argv)
    if {*given.r[1:], *given.h[1:]} - {"trn"} or "stdout" not in (given.o or ["stdout"]):
        raise UsageError("expected trn files and `-o all stdout`; for more, put SCTK on PATH")
    references, hypotheses = _read_trn(Path(given.r[0])), _read_trn(Path(given.h[0]))
    if not hypotheses:
        raise InputError(f"{given.h[0]}: is empty; decode the set again")
    if unknown := sorted(hypotheses.keys() - references.keys()):
        raise InputError(f"{given.r[0]} lacks {first_few(unknown)}; give this set's references")
    sentences = []
    for key, words in hypotheses.items():
        speaker, _, own = key.partition("-" if "-" in key else "_")
        sentences.append(Sentence.of(speaker, own, references[key], words, given.s))
    print(ErrorReport(sentences, given.s).text())
