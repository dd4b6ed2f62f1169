"""Compare runs: a row for each setting, with means over its seeds and a test against the first."""

import itertools
import logging
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from espst.base.checkpoint import load_weights
from espst.base.errors import InputError
from espst.report.run_settings import Setting, decoding_setting, main_training, training_setting
from espst.report.runs import Run
from espst.report.scored import ScoredDecoding
from espst.report.table_formats import Cell, Number, Table
from espst.tasks.history import Log, ranked_records
from espst.training.metrics import Metric

logger = logging.getLogger(__name__)

_BY_PREFERENCE = "bleu", "wer", "cer", "cer_ctc", "acc", "si_sdr", "loss"
_REPLACED = re.compile(r"\.(previous\.\d+|next)$")
_NOTES = (
    "Scores are means over seeds, with their standard deviations. p is from a paired bootstrap",
    "test against the first row; with several seeds, it is the largest of the seeds' own tests.",
)


@dataclass
class _Row:
    """The runs of one setting by their seeds, with their decodings of one test set, if any."""

    setting: Setting
    test_set: int
    runs: dict[str, tuple[Run, ScoredDecoding | None]] = field(default_factory=dict)

    @cached_property
    def decodings(self) -> list[ScoredDecoding]:
        return [own for _, (_, own) in sorted(self.runs.items()) if own]

    @property
    def logs(self) -> list[Log]:
        return [own.log for run, _ in self.runs.values() if (own := main_training(run))]


def is_comparable(run: Run) -> bool:
    return main_training(run) is not None


def compare_runs(runs: Sequence[Run], metric_name: str | None = None) -> Table:
    """The first run's setting is the baseline."""
    if not (rows := _rows(list(filter(is_comparable, runs)))):
        raise InputError("there is no trained model to compare; give folders such as exp/NAME")
    metric, labels = _metric(rows, metric_name), _labels(rows)
    validation = [_validation(row, metric) for row in rows]
    reached = [own.value for own in validation if own.value is not None]
    best = (max if metric.direction == "max" else min)(reached, default=None)
    names = list(dict.fromkeys(n for row in rows for own in row.decodings for n in own.figures))
    cells: list[list[Cell]] = []
    for row, label, valid in zip(rows, zip(*labels.values(), strict=True), validation, strict=True):
        baseline = next(own for own in rows if own.test_set == row.test_set)
        is_best = len(rows) > 1 and valid.value is not None and valid.value == best
        seeds, scores = Number(len(row.runs), 0), _scores(row, baseline, names)
        cells.append([*label, seeds, valid._replace(is_best=is_best), *scores, *_costs(row)])
    tested = itertools.chain.from_iterable((name, f"p ({name})") for name in names)
    headings = [*labels, "seeds", f"valid {metric.name}", *tested, "weights (M)", "minutes"]
    return _without_empty_columns(Table(headings, len(labels), cells, [*_notes(rows, metric)]))


def _rows(runs: Sequence[Run]) -> list[_Row]:
    """A run that was replaced comes last, so that it never stands in for its successor."""
    rows, test_sets = dict[object, _Row](), dict[object, int]()
    for run in [*runs[:1], *sorted(runs[1:], key=lambda run: bool(_REPLACED.search(run.name)))]:
        trained, seed = training_setting(run)
        current = [own for own in run.scored if not _REPLACED.search(own.folder.name)]
        for decoding in current or [None]:  # type: ignore[list-item]
            setting = trained | (decoding_setting(decoding.folder) if decoding else {})
            is_cascade = decoding and decoding.folder.name.endswith("_pipeline")
            texts = decoding and (
                *decoding.ids,
                *decoding.references,
                decoding.protocol,
                is_cascade,
            )
            number = test_sets.setdefault(texts, len(test_sets)) if texts else -1
            row = rows.setdefault((number, *sorted(setting.items())), _Row(setting, number))
            if (first := row.runs.setdefault(seed, (run, decoding))[0]) is not run:
                logger.info("%s repeats %s, seed and all, and is left out", run.name, first.name)
    return sorted(rows.values(), key=lambda row: (row.test_set < 0, row.test_set))


def _labels(rows: Sequence[_Row]) -> dict[str, list[str]]:
    """Return the columns that tell the rows apart."""
    names = dict.fromkeys(name for row in rows for name in row.setting)
    labels = {}
    for name in names:
        # A row that has not been decoded, or pretrained, differs by that and not by each option.
        part = name.partition(".")[0] if name.startswith(("decode.", "asr.", "mt.", "lm.")) else ""
        alike = [
            row for row in rows if any(own.startswith(part and f"{part}.") for own in row.setting)
        ]
        if len({row.setting.get(name, "") for row in alike}) > 1:
            labels[name] = [row.setting.get(name, "") for row in rows]
    if len({row.test_set for row in rows} - {-1}) > 1:
        folders = (row.decodings[0].folder.name if row.decodings else "" for row in rows)
        labels = {"decoding": [name.removeprefix("decode_") for name in folders]} | labels
    if len(set(zip(*labels.values(), strict=True))) < len(rows):
        labels = {"run": [next(iter(row.runs.values()))[0].name for row in rows]} | labels
    return labels


def _metric(rows: Sequence[_Row], name: str | None) -> Metric:
    logs = [log for row in rows for log in row.logs]
    if name and not any(ranked_records(log, Metric.named(name)) for log in logs):
        raise InputError(f"--metric: no run's log has {Metric.named(name).validation_key}")
    metrics = list(map(Metric.named, [name] if name else _BY_PREFERENCE))
    return max(metrics, key=lambda own: sum(bool(ranked_records(log, own)) for log in logs))


def _mean(values: Sequence[float], digits: int) -> Number:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Number(statistics.fmean(values) if values else None, digits, deviation)


def _validation(row: _Row, metric: Metric) -> Number:
    ranked = (ranked_records(log, metric) for log in row.logs)
    values = [records[0][metric.validation_key] for records in ranked if records]
    return _mean(list(filter(math.isfinite, values)), 1 if metric.name in ("bleu", "si_sdr") else 3)


def _scores(row: _Row, baseline: _Row, names: Sequence[str]) -> Iterator[Number]:
    """Pair the seeds in order. A difference counts only as far as every pair bears it out."""
    ours, theirs = row.decodings, baseline.decodings
    count = 0 if row is baseline or not ours else max(len(ours), len(theirs))
    tests = [ours[i % len(ours)].against(theirs[i % len(theirs)]) for i in range(count)]
    for name in names:
        yield _mean([own.figures[name].value for own in ours if name in own.figures], 1)
        pairs = [test[name].systems for test in tests if name in test]
        is_mixed = len({own.value > other.value for other, own in pairs}) > 1
        yield Number(1.0 if is_mixed else max((own.p or 1 for _, own in pairs), default=None), 3)


def _costs(row: _Row) -> Iterator[Number]:
    """Yield the number of weights that decode, and the mean time of all of a run's trainings."""
    run = next(iter(row.runs.values()))[0]
    counts = [_weights(own.folder) for own in run.trainings if own.part == "results"]
    yield Number(sum(counts) / 1e6 if all(counts) else None, 2)
    ends = ([own.log[-1] for own in run.trainings if own.log] for run, _ in row.runs.values())
    yield Number(statistics.fmean(sum(r.get("elapsed_time", 0) for r in own) for own in ends) / 60)


def _weights(folder: Path) -> int:
    """Weights that are tied count once."""
    models = sorted(folder.glob("model.*.best"))
    tensors = load_weights(models[0]).values() if models else ()
    return sum({own.data_ptr(): own.numel() for own in tensors if own.is_floating_point()}.values())


def _notes(rows: Sequence[_Row], metric: Metric) -> Iterator[str]:
    yield f"The marked setting is the best by validation, going by each run's best {metric.name}."
    yield from _NOTES
    decodings = (own for row in rows for own in row.decodings)
    yield from dict.fromkeys(line for own in decodings for line in own.signatures)


def _without_empty_columns(table: Table) -> Table:
    kept = [any(map(str, column)) for column in zip(*table.rows, strict=True)]
    rows = [list(itertools.compress(row, kept)) for row in table.rows]
    headings = list(itertools.compress(table.headings, kept))
    return Table(headings, sum(kept[: table.labels]), rows, table.notes)
