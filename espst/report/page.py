"""Put the page together. It holds all that it shows, runs no script, and fetches nothing."""

import base64
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

import espst
from espst.base.errors import InputError, describe
from espst.base.writing import write_text
from espst.report.alignments import Picture, alignments
from espst.report.charts import charts, colour
from espst.report.examples import Example, extremes
from espst.report.runs import Run, find_runs
from espst.report.scored import Scored
from espst.report.sounds import sounds

logger = logging.getLogger(__name__)


class _Decoding(NamedTuple):
    name: str
    scored: Scored
    examples: dict[str, list[Example]]
    sounds: dict[str, bytes]


class _Shown(NamedTuple):
    name: str
    colour: str
    decodings: list[_Decoding]
    pictures: list[Picture]


def write_report(folders: Sequence[Path], output: Path, examples: int, pipes: bool) -> None:
    if output.suffix.lower() not in (".html", ".htm") and output.is_file():
        raise InputError(f"{output}: exists, and is no web page; give another --output")
    runs = find_runs(folders)
    shown = [
        _Shown(run.name, colour(index), list(_decodings(run, examples, pipes)), alignments(run))
        for index, run in enumerate(runs)
    ]
    figures = (name for run in shown for own in run.decodings for name in own.scored.figures)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("espst.report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = templates.get_template("report.html.jinja").render(
        runs=shown,
        metrics=list(dict.fromkeys(figures)),
        charts=charts(runs),
        version=espst.__version__,
    )
    write_text(output, page)


def _decodings(run: Run, count: int, pipes: bool) -> Iterator[_Decoding]:
    """One that is under way or damaged does not cost the rest of the page."""
    for folder in run.decodings:
        try:
            scored = Scored.read(folder)
        except (InputError, OSError) as error:
            logger.warning("a decoding is left out: %s", describe(error))
            continue
        examples = extremes(scored, count)
        ids = [example.id for own in examples.values() for example in own]
        heard = sounds(folder, ids, pipes) if ids else {}
        yield _Decoding(folder.name.removeprefix("decode_"), scored, examples, heard)
