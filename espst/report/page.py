"""Put the page together. It holds all that it shows, runs no script, and fetches nothing."""

import base64
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

import espst
from espst.base.errors import InputError, error_message
from espst.base.writing import write_text
from espst.evaluation.score_files import scored_models
from espst.report.charts import charts, colour
from espst.report.examples import Example, extremes
from espst.report.runs import Run, find_runs
from espst.report.scored import ScoredDecoding
from espst.report.sounds import example_audio

logger = logging.getLogger(__name__)

_KINDS = {"att_ws": "Attention", "ctc_prob": "CTC posteriors", "spectra": "Spectrograms"}
_DATED = re.compile(r"(?P<utterance>.+?)\.(?P<unit>ep|iter)\.(?P<number>\d+)(?P<layer>.*)\.png")
_MOST = 2  # of each kind


class Picture(NamedTuple):
    caption: str
    png: bytes


class _Decoding(NamedTuple):
    name: str
    models: dict[Path, str]
    scored: ScoredDecoding
    examples: dict[str, list[Example]]
    audio: dict[str, bytes]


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
            models, scored = scored_models(folder), ScoredDecoding.read(folder)
        except (InputError, OSError) as error:
            logger.warning("a decoding is left out: %s", error_message(error))
            continue
        examples = extremes(scored, count)
        ids = [example.id for own in examples.values() for example in own]
        audio = example_audio(folder, ids, pipes) if ids else {}
        yield _Decoding(folder.name.removeprefix("decode_"), models, scored, examples, audio)


def alignments(run: Run) -> list[Picture]:
    """They come from the last part that has any, and of an ensemble from its first member."""
    trainings = sorted(run.trainings, key=lambda training: training.part != "results")
    pictures = []
    for name, kind in _KINDS.items():
        plots = next(filter(None, (_latest(training.folder / name) for training in trainings)), [])
        pictures += [Picture(f"{kind}, {when}", path.read_bytes()) for when, path in plots[:_MOST]]
    return pictures


def _latest(folder: Path) -> list[tuple[str, Path]]:
    dated = [(m, p) for p in sorted(folder.glob("*.png")) if (m := _DATED.fullmatch(p.name))]
    if not dated:
        return []
    # Epochs and iterations do not compare, so the files' times come first.
    last = max(dated, key=lambda pair: (int(pair[1].stat().st_mtime), int(pair[0]["number"])))[0]
    when = f"after {'epoch' if last['unit'] == 'ep' else 'iteration'} {last['number']}"
    step = last.group("unit", "number")
    return [(when, path) for match, path in dated if match.group("unit", "number") == step]
