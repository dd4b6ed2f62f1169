"""Commands that compare runs, and score plain files."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option
from espst.base.writing import keeping_earlier, to_json
from espst.bin.streams import print_lines
from espst.evaluation.text_files import ScoreOptions, score_files
from espst.report.table_formats import FORMATS, SUFFIXES

logger = logging.getLogger(__name__)


def score(options: ScoreOptions) -> None:
    scores = score_files(options)
    if scores.advice:
        logger.warning("%s", scores.advice)
    if options.format == "json":
        sys.stdout.write(to_json(scores.as_json(), sort_keys=False))
    else:
        print_lines(scores.as_text())


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    expdirs: list[Path] = argument("folders such as exp/NAME, or a recipe's for all of its own")
    baseline: Path | None = option("a run to test the others against; by default the first", None)
    metric: str | None = option(
        "the value of validation that chooses the best; by default bleu, wer, cer, acc or loss",
        None,
    )
    format: str | None = option("by default text, or --output's end", None, choices=tuple(FORMATS))
    output: Path | None = option("by default standard output", None, aliases=("-o",))


def compare(options: CompareOptions) -> None:
    from espst.report.comparison import compare_runs
    from espst.report.runs import find_runs

    baseline = [options.baseline] if options.baseline else []
    runs = find_runs(baseline + options.expdirs, strictly=baseline)
    by_suffix = SUFFIXES.get(options.output.suffix.lower(), "text") if options.output else "text"
    text = FORMATS[options.format or by_suffix](compare_runs(runs, options.metric))
    if options.output:
        with keeping_earlier(options.output) as file:
            file.write(text.encode("utf-8", "surrogateescape"))
    else:
        sys.stdout.write(text)
