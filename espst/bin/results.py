"""Commands that score, convert and report the results of decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, inert, option, unsupported
from espst.base.reading import read_symbols
from espst.base.writing import output_file
from espst.data.data_json import read_utts
from espst.decoding import transcripts
from espst.decoding.relabel import distil
from espst.decoding.results import MERGED_RESULT
from espst.decoding.timing import Timing
from espst.evaluation import recognition as recognition
from espst.evaluation.score_files import LineFilter, line_filter, write_trn
from espst.evaluation.summary import update_summary
from espst.kaldi.tables import write_table
from espst.text.moses import CASES
from espst.text.spelling import SOURCE_CASES

_NO_DICTIONARY = "not needed: the results hold the tokens themselves"
_FOLDER = "folder with data.1.json, data.2.json and so on, or with data.json"


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """Scoring"""

    decodedir: Path = argument(_FOLDER)
    nlsyms: Path | None = option("symbols to leave out, one a line", None, bare=True)
    filter: Path | None = option("a sed script to run over both sides", None, bare=True)
    summary: Path | None = option("a summary.json to record the scores in", None)
    set: str | None = option("the name to record them under; by default the folder's", None)
    bpemodel: str | None = inert(None)
    bpe: str | None = inert(None)

    def clean(self) -> LineFilter:
        return line_filter(read_symbols(self.nlsyms), self.filter)

    def record(self, figures: Mapping[str, float]) -> None:
        if self.summary:
            update_summary(
                self.summary,
                self.set or self.decodedir.name,
                figures,
                self.decodedir / MERGED_RESULT,
            )


@dataclass(frozen=True, kw_only=True)
class BleuOptions(ScoreOptions):
    """Scoring"""

    lang: str = argument("the target language's code, such as de")
    dict: Path | None = argument(_NO_DICTIONARY, None)
    srcdict: Path | None = argument(_NO_DICTIONARY, None)
    case: str = option("tc is case-sensitive; lc.rm also drops punctuation", "tc", choices=CASES)
    detokenize: bool = option("the texts are tokenised as Moses does, so undo that", True)
    character_level: bool = option("compute BLEU over characters", False)
    remove_nonverbal: bool = option("drop text in round brackets, such as (Applause)", False)
    confidence: bool = option("add 95% confidence intervals, by the bootstrap", False)
    baseline: Path | None = option("a decoding of this set, for a paired bootstrap test", None)
    src_lang: str | None = option("the source's language, to write its text too", None)


def score_bleu(options: BleuOptions) -> None:
    from espst.evaluation.translation import TranslationScorer  # sacreBLEU is slow to import
    from espst.scoring.translation import ScoringProtocol

    protocol = ScoringProtocol(
        options.lang, options.case, options.character_level, options.confidence, options.detokenize
    )
    scoring = TranslationScorer(
        protocol, options.clean(), options.remove_nonverbal, options.src_lang
    )
    comparison = scoring.compare(options.decodedir, options.baseline) if options.baseline else []
    scores, coverage = scoring.score(options.decodedir)
    options.record({name: score.value for name, score in scores.items()} | coverage.for_summary())
    print(*(score.line for score in scores.values()), coverage, *comparison, sep="\n")


@dataclass(frozen=True, kw_only=True)
class ScliteOptions(ScoreOptions):
    """Scoring"""

    dict: Path | None = argument(_NO_DICTIONARY, None)
    wer: bool = option("score words as well as tokens", False)
    case: str = option("tc counts a difference of case as an error", "lc", choices=SOURCE_CASES)
    remove_blank: bool = unsupported(True)
    num_spkrs: int = unsupported(1)


@dataclass(frozen=True, kw_only=True)
class ScliteCaseOptions(ScliteOptions):
    """Scoring, without case or punctuation"""

    case: str = option("tc also scores with them", "lc.rm", choices=CASES)


def _score_levels(options: ScliteOptions, levels: Sequence[tuple[recognition.Level, ...]]) -> None:
    """Each pair of levels is one for tokens and one for words. The first goes into the summary."""
    cased = levels[0][1].cased
    results, coverage = recognition.AsrResults.gather(options.decodedir, options.clean(), cased)
    for level in (level for pair in levels for level in pair[: 1 + options.wer]):
        path, report = results.write(level)
        print(path, *report.table(by_speaker=False) * bool(coverage.scored), sep="\n")
    print(coverage)
    if options.summary:
        options.record(results.rates(levels[0][1]) | coverage.for_summary())


def score_sclite(options: ScliteOptions) -> None:
    tokens, words = (
        replace(own, cased=options.case.startswith("tc"))
        for own in (recognition.TOKENS, recognition.WORDS)
    )
    _score_levels(options, [(tokens, words)])


def score_sclite_case(options: ScliteCaseOptions) -> None:
    cased = [(recognition.CASED_TOKENS, recognition.CASED_WORDS)] if options.case == "tc" else []
    _score_levels(options, [(recognition.BARE_TOKENS, recognition.BARE_WORDS), *cased])


@dataclass(frozen=True, kw_only=True)
class ResultOptions:
    json: Path = argument("a result JSON")
    dict: Path = argument(_NO_DICTIONARY)

    def read(self, *needed: str) -> list[transcripts.Transcript]:
        return transcripts.read_transcripts(read_utts(self.json)["utts"], self.json, needed)


@dataclass(frozen=True, kw_only=True)
class TextOptions(ResultOptions):
    ref: Path = argument("the table of references to write")
    hyp: Path = argument("the table of hypotheses to write")
    words: bool = option("write words rather than tokens", False)


def json2text(options: TextOptions) -> None:
    read, join = options.read("rec_token"), transcripts.words if options.words else " ".join
    write_table(options.ref, {t.id: join(t.reference) for t in read if t.reference})
    write_table(options.hyp, {t.id: join(t.hypothesis) for t in read})


@dataclass(frozen=True, kw_only=True)
class TrnOptions(ResultOptions):
    refs: Path | None = option("the references to write", None)
    hyps: Path | None = option("the hypotheses to write", None)
    srcs: Path | None = option("the sources to write; results hold none, so lines are empty", None)
    dict_src: str | None = inert(None, bare=True)
    num_spkrs: int = unsupported(1)


def _write_trn(options: TrnOptions, reference_field: str) -> None:
    if not (options.refs or options.hyps):
        raise InputError("there is nothing to write; give --refs or --hyps")
    needed = ["rec_token"] * bool(options.hyps) + [reference_field] * bool(options.refs)
    read = options.read(*needed)
    references = [t.text if reference_field == "text" else " ".join(t.reference) for t in read]
    hypotheses = [" ".join(t.hypothesis) for t in read]
    for path, lines in (
        (options.refs, references),
        (options.hyps, hypotheses),
        (options.srcs, [""] * len(read)),
    ):
        if path:
            write_trn(path, read, lines)


def json2trn(options: TrnOptions) -> None:
    _write_trn(options, "token")


def json2trn_mt(options: TrnOptions) -> None:
    _write_trn(options, "text")


@dataclass(frozen=True, kw_only=True)
class DistilOptions:
    json: Path = argument("the training set's data.json")
    decodedir: Path = argument("the folder of a teacher's decoding of it")
    out: Path = argument("the data.json to write")
    keep_references: bool = option("keep each utterance with its reference too", True)


def distil_json(options: DistilOptions) -> None:
    distil(options.json, options.decodedir, options.out, options.keep_references)


@dataclass(frozen=True, kw_only=True)
class RtfOptions:
    """Logs"""

    log_dir: Path = option("the folder of the decoding jobs' logs")
    log_name: str = option("their names, before `.N.log`", "decode")
    input_shift: float = option("milliseconds between frames", 10.0, low=0)


def calculate_rtf(options: RtfOptions) -> None:
    print(Timing.of_logs(options.log_dir, options.log_name).report(options.input_shift))


_PAGE = "report.html"


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    expdirs: list[Path] = argument("folders such as exp/NAME, or a recipe's for all of its own")
    output: str = option("the page to write", _PAGE, aliases=("-o",))
    examples: int = option(
        "how many of the best, and of the worst, to show on a second page", 5, low=0, high=500
    )
    pipes: bool = option("run the commands in wav.scp, to get the examples' audio", False)


def report(options: ReportOptions) -> None:
    from espst.report.page import write_report

    page = output_file(options.output, _PAGE)
    print(*write_report(options.expdirs, page, options.examples, options.pipes), sep="\n")
