"""`espst score`: score plain files with a sentence on each line, whatever wrote them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from espst.base.errors import InputError
from espst.base.lines import split_lines
from espst.base.options import argument, option
from espst.base.reading import counted_lines, read_text
from espst.devices.options import DeviceOptions
from espst.text.moses import CASES
from espst.text.normalise import normalise

if TYPE_CHECKING:
    from espst.scoring.bootstrap import Estimates


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(DeviceOptions):
    reference: Path = argument("the right texts, one on each line")
    hypotheses: list[Path] = argument(
        "each system's texts; any others are tested against the first"
    )
    lang: str = option("the texts' language, which chooses BLEU's tokeniser", "en")
    case: str = option("lc ignores case; lc.rm also drops punctuation", "tc", choices=CASES)
    character_level: bool = option("compute BLEU over characters", False)
    more_references: tuple[str, ...] = option("further files, for BLEU, chrF++ and TER", ())
    resegment: bool = option("first cut the output into the reference's lines", False, switch=True)
    talks: Path | None = option(
        "for that, each reference line's talk; the output then has a line for each talk", None
    )
    comet: str | None = option("a COMET model's name or checkpoint, to score with too", None)
    source: Path | None = option("for COMET, the source texts", None)
    ngpu: int | None = option("for COMET, 0 means cpu, and 1 cuda", 0, low=0, high=1)
    format: str = option("what to print", "text", choices=("text", "json"))

    def __post_init__(self) -> None:
        if self.comet and not self.source:
            raise InputError("--comet needs the source texts; give --source")
        if self.talks and not self.resegment:
            raise InputError("--talks is for cutting whole talks; give --resegment too")


class FileScores(NamedTuple):
    """`scored` of the `lines` have a reference."""

    names: Sequence[str]
    metrics: dict[str, "Estimates"]
    scored: int
    lines: int
    advice: str | None

    def as_json(self) -> dict[str, Any]:
        systems = [
            {"file": name}
            | {metric: own.systems[index]._asdict() for metric, own in self.metrics.items()}
            for index, name in enumerate(self.names)
        ]
        signatures = {name: own.signature for name, own in self.metrics.items() if own.signature}
        counts = {"scored": self.scored, "lines": self.lines}
        return {"systems": systems, "signatures": signatures, **counts}

    def as_text(self) -> Iterator[str]:
        for index, name in enumerate(self.names):
            yield name
            for metric, own in self.metrics.items():
                value, margin, p = own.systems[index]
                test = "" if p is None else f"  {value - own.systems[0].value:+6.2f}, p = {p:.4f}"
                yield f"  {metric:<8} {value:6.2f} \u00b1 {margin:5.2f}{test}"
        yield f"Scored on {self.scored} of {self.lines} lines, with the bootstrap's 95% intervals."
        yield from (
            f"{name}|{own.signature}" for name, own in self.metrics.items() if own.signature
        )


def _lines(path: Path) -> list[str]:
    return list(map(normalise, split_lines(read_text(path))))


def _as_many(path: Path, count: int, advice: str = "give a line for each") -> list[str]:
    return counted_lines(path, _lines(path), count, f", and the reference {count}; {advice}")


def _hypotheses(path: Path, references: Sequence[str], options: ScoreOptions) -> list[str]:
    from espst.scoring.resegmentation import resegment

    if not options.resegment:
        return _as_many(path, len(references), "give a line for each, or --resegment")
    if not options.talks:
        return resegment(" ".join(_lines(path)), references)
    named = zip(_as_many(options.talks, len(references)), references, strict=True)
    talks = [[line for _, line in own] for _, own in itertools.groupby(named, lambda pair: pair[0])]
    outputs = _as_many(path, len(talks), "with --talks, give each talk's output on one line")
    return [line for pair in zip(outputs, talks, strict=True) for line in resegment(*pair)]


def _references(options: ScoreOptions) -> list[str]:
    references, outputs = _lines(options.reference), len(_lines(options.hypotheses[0]))
    while len(references) > outputs and not references[-1]:
        references.pop()
    if not any(references):
        raise InputError(f"{options.reference}: holds no text; give the references first")
    return references


def score_files(options: ScoreOptions) -> FileScores:
    """A line with no reference is left out, as it is of a recipe's scores."""
    from espst.scoring import bootstrap, comet
    from espst.scoring.translation import ScoringProtocol

    if options.comet:
        comet.require_comet()
    settings = options.lang, options.case, options.character_level
    protocol, every = (
        ScoringProtocol(*settings, tokenised=False, as_sacrebleu=True),
        _references(options),
    )

    def scored(lines: Sequence[str]) -> list[str]:
        return list(map(protocol.plain, itertools.compress(lines, every)))

    more = (_as_many(Path(name), len(every)) for name in options.more_references)
    references = list(map(scored, (every, *more)))
    systems = [scored(_hypotheses(path, every, options)) for path in options.hypotheses]
    metrics = protocol.estimates(references, *systems)
    metrics |= bootstrap.of_error_rates(references[0], systems, cased=options.case == "tc")
    if options.comet and options.source:
        sources = list(itertools.compress(_as_many(options.source, len(every)), every))
        texts = sources, references[0], systems
        scores = comet.segment_scores(options.comet, *texts, options.device_name)
        metrics["COMET"] = bootstrap.Estimates(f"model:{options.comet}", bootstrap.of_means(scores))
    names, advice = list(map(str, options.hypotheses)), protocol.spacing_advice(references[0])
    return FileScores(names, metrics, len(references[0]), len(every), advice)
