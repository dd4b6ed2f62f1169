"""`espst evaluate`: choose the rows and the tasks, and lay out what was found."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.base.paths import recipe_above
from espst.corpus import stored_splits
from espst.corpus.entries import TEST, TRAIN, Entry
from espst.evaluation.corpus_scores import (
    Confusion,
    Disagreement,
    Row,
    TranscriptMetrics,
    TranslationMetrics,
    by_speaker,
    decode_rows,
)
from espst.evaluation.verdict import verdict
from espst.scoring.bootstrap import Estimate
from espst.text.inventory import shown
from espst.text.languages import base_language
from espst.text.normalise import normalise
from espst.translate.engine import Engine

logger = logging.getLogger(__name__)

_CONFUSIONS, _SPEAKERS = 12, 30  # in the text; JSON has them all
_TITLES = {"transcribe": "transcripts", "translate": "translations"}


@dataclass(frozen=True)
class TaskReport:
    """`speakers` has each one's number of rows, and scores. `trained` rows are not scored."""

    utterances: int
    trained: int
    scores: dict[str, Estimate]
    speakers: dict[str, tuple[int, dict[str, Estimate]]]
    confusions: list[Confusion]
    disagreements: list[Disagreement]


def chosen_entries(entries: Sequence[Entry], split: str | None, corpus: Path) -> list[Entry]:
    """By default, take the corpus's test set if it marks one."""
    marked = {entry.set_name for entry in entries} - {""}
    split = split or (TEST if TEST in marked else "all")
    if split != "all" and split not in marked:
        raise InputError(
            f"--split: {corpus} has no set {split}; give {' or '.join([*sorted(marked), 'all'])}"
        )
    if split != "all":
        logger.info("%s: its set %s is scored; for every row, give --split all", corpus, split)
    return [entry for entry in entries if split in ("all", entry.set_name)]


def trained_on(model: Path, corpus: Path) -> Callable[[Entry], bool]:
    """Return what says whether the recipe that the model lies in trains on an entry's sound."""
    recipe = recipe_above(model / "exp")
    file = stored_splits.splits_file(recipe / "data") if recipe else None
    rows = defaultdict[str, list[stored_splits.Row]](list)
    for row in stored_splits.read_rows(file) if file and file.is_file() else ():
        rows[Path(row.recording).name] += [row] * (row.split == TRAIN)

    def is_trained(entry: Entry) -> bool:
        own = stored_splits.Row.of(entry, corpus)
        texts = {own.transcript, own.translation} - {""}
        return any(
            row.overlaps(own) and (row.recording == own.recording or texts & {*row[4:6]})
            for row in rows[Path(own.recording).name]
        )

    return is_trained


def evaluate(
    engine: Engine,
    name: str,
    entries: Sequence[Entry],
    language: str | None,
    is_trained: Callable[[Entry], bool],
) -> dict[str, TaskReport]:
    """Return a report for each task that the model can do and the corpus has the texts for."""
    reports, faults = {}, []
    for task in _TITLES:
        try:
            _check_texts(engine, entries, task, language)
            engine.prepare(task, name)
        except InputError as error:
            faults.append(str(error))
            continue
        if rows := decode_rows(engine, entries, task):
            reports[task] = _report(engine, rows, task, language, is_trained)
    if not reports:
        raise InputError(f"there is nothing to score: {'; and '.join(faults) or 'no text'}")
    for fault in faults:
        logger.info("%s", fault.partition(";")[0] if "--" not in fault else fault)
    return reports


def _check_texts(engine: Engine, entries: Sequence[Entry], task: str, language: str | None) -> None:
    if not any(e.transcript if task == "transcribe" else e.translation for e in entries):
        raise InputError(f"the corpus has no {_TITLES[task]}")
    if (
        task == "translate"
        and engine.is_untrained_whisper
        and base_language(language or "") != "en"
    ):
        raise InputError("Whisper's translations are scored only in English; give --tgt-lang en")


def _report(
    engine: Engine,
    rows: Sequence[Row],
    task: str,
    language: str | None,
    is_trained: Callable[[Entry], bool],
) -> TaskReport:
    """Rows that the model was trained on would flatter it, but their slips are worth finding."""
    metrics: TranscriptMetrics | TranslationMetrics = TranscriptMetrics()
    if task == "translate":
        cased = any(row.hypothesis != row.hypothesis.lower() for row in rows)
        metrics = TranslationMetrics(language or engine.target_language or "en", rows, cased)
    scored = [row for row in rows if not is_trained(row.entry)]
    return TaskReport(
        utterances=len(scored),
        trained=len(rows) - len(scored),
        scores=metrics.estimates(scored) if scored else {},
        speakers={n: (len(own), metrics.estimates(own)) for n, own in by_speaker(scored).items()},
        confusions=metrics.confusions(scored) if isinstance(metrics, TranscriptMetrics) else [],
        disagreements=metrics.disagreements(rows),
    )


def as_json(reports: dict[str, TaskReport], worst: int) -> dict[str, Any]:
    def scores(own: dict[str, Estimate]) -> dict[str, Any]:
        return {
            name: {"value": value, "margin": margin} for name, (value, margin, _) in own.items()
        }

    def row(own: Disagreement) -> dict[str, Any]:
        entry, reference, hypothesis = own.row
        place = {
            name: getattr(entry, name) for name in ("where", "audio", "start", "end", "speaker")
        }
        return place | {"reference": reference, "hypothesis": hypothesis, "error": own.error}

    return {
        _TITLES[task]: {
            "utterances": own.utterances,
            "trained_on": own.trained,
            "scores": scores(own.scores),
            "speakers": {k: {"utterances": n, **scores(v)} for k, (n, v) in own.speakers.items()},
            "confusions": [confusion._asdict() for confusion in own.confusions],
            "disagreements": list(map(row, own.disagreements[:worst])),
        }
        for task, own in reports.items()
    }


def as_text(reports: dict[str, TaskReport], worst: int) -> Iterator[str]:
    for task, own in reports.items():
        left_out = f"; {own.trained} that the model was trained on are left out" * bool(own.trained)
        yield f"{_TITLES[task].title()} of {own.utterances} utterances{left_out}"
        yield from _table({"all": (own.utterances, own.scores)} if own.scores else {}, own.speakers)
        if own.confusions:
            yield "  Commonest confusions (written \u2192 heard):"
            yield "    " + ", ".join(map(_confusion, own.confusions[:_CONFUSIONS]))
        yield ""
    task, first = next(iter(reports.items()))  # transcripts tell slips far better
    if first.disagreements[:worst]:
        yield f"The {_TITLES[task]} that most disagree with their sound, which may be slips:"
        for (entry, reference, hypothesis), error in first.disagreements[:worst]:
            figure = f"CER {error:.0f}" if task == "transcribe" else f"chrF {100 - error:.0f}"
            yield f"  {normalise(entry.where)}, {figure}"
            yield from (f"    written: {reference}", f"    model:   {hypothesis}")
        yield ""
    values = {k.lower(): v.value for own in reports.values() for k, v in own.scores.items()}
    yield from ["\u00b1 gives the bootstrap's 95% interval.", verdict(values)] if values else []


def _table(*parts: dict[str, tuple[int, dict[str, Estimate]]]) -> Iterator[str]:
    rows = [row for part in parts for row in part.items()]
    width = max((len(name) for name, _ in rows[: _SPEAKERS + 1]), default=0)
    for name, (count, scores) in rows[: _SPEAKERS + 1]:
        cells = (f"{k} {own.value:5.1f} \u00b1 {own.margin:4.1f}" for k, own in scores.items())
        yield f"  {name:<{width}} {count:6}   {'   '.join(cells)}"
    if rows[_SPEAKERS + 1 :]:
        yield f"  and {len(rows) - _SPEAKERS - 1} more speakers, which --format json has"


def _confusion(own: Confusion) -> str:
    sides = ({"": "nothing", " ": "space"}.get(c) or shown(c) for c in own[:2])
    return " \u2192 ".join(map(str, sides)) + f" ({own.times})"
