"""Put the pages together. Each holds all that it shows, runs no script, and fetches nothing.

The report is for sending to others, so whatever comes from the corpus is on a second page.
"""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

import espst
from espst.base.errors import InputError
from espst.base.writing import is_stream, keeping_earlier
from espst.report.charts import charts, colour
from espst.report.comparison import compare_runs, is_comparable
from espst.report.examples import Example, extremes
from espst.report.runs import Run, find_runs
from espst.report.scored import ScoredDecoding
from espst.report.sounds import example_audio
from espst.report.table_formats import Table

_KINDS = {"att_ws": "Attention", "ctc_prob": "CTC posteriors", "spectra": "Spectrograms"}
_DATED = re.compile(r"(?P<utterance>.+?)\.(?P<unit>ep|iter)\.(?P<number>\d+)(?P<layer>.*)\.png")
_MOST = 2  # of each kind


class Picture(NamedTuple):
    caption: str
    png: bytes


class _Decoding(NamedTuple):
    name: str
    models: Mapping[Path, str]
    scored: ScoredDecoding
    examples: dict[str, list[Example]]
    audio: dict[str, bytes]


class _Shown(NamedTuple):
    name: str
    colour: str
    decodings: list[_Decoding]
    pictures: list[Picture]


def write_report(folders: Sequence[Path], output: Path, examples: int, pipes: bool) -> list[Path]:
    """Return the pages that were written."""
    if output.suffix.lower() not in (".html", ".htm") and output.is_file():
        raise InputError(f"{output}: exists, and is no web page; give another --output")
    runs, count = find_runs(folders), 0 if is_stream(output) else examples
    shown = [
        _Shown(
            run.name, colour(i), [*_decodings(run, count, pipes)], alignments(run) if count else []
        )
        for i, run in enumerate(runs)
    ]
    decodings = [own for run in shown for own in run.decodings]
    values = {
        "runs": shown,
        "decodings": decodings,
        "metrics": list(dict.fromkeys(name for own in decodings for name in own.scored.figures)),
        "comparison": _comparison(runs),
        "has_examples": any(own.examples for own in decodings),
        "has_pictures": any(run.pictures for run in shown),
    }
    second = output.with_name(f"{output.stem}.corpus-examples.html")
    _write(output, "report", values | {"charts": charts(runs), "other_page": second.name})
    if not (values["has_examples"] or values["has_pictures"]):
        return [output]
    _write(second, "examples", values | {"other_page": output.name})
    return [output, second]


def _comparison(runs: Sequence[Run]) -> Table | None:
    return compare_runs(runs) if len(list(filter(is_comparable, runs))) > 1 else None


def _write(path: Path, template: str, values: Mapping[str, object]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("espst.report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = templates.get_template(f"{template}.html.jinja").render(
        values, version=espst.__version__
    )
    with keeping_earlier(path) as file:
        file.write(page.encode("utf-8", "surrogateescape"))


def _decodings(run: Run, count: int, pipes: bool) -> Iterator[_Decoding]:
    for scored in run.scored:
        folder, models = scored.folder, scored.models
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
