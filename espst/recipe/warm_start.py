"""After a few rows have changed, train on briefly from the last model instead of starting afresh.

A training that does so holds that model in its folder `start`, so its command can be repeated.
"""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from espst.base.digests import digest
from espst.base.errors import quiet
from espst.base.options import flatten, updated
from espst.base.origin import Origin
from espst.kaldi.datadir import DataDir
from espst.models.config import MODEL_JSON
from espst.models.locating import best_model
from espst.models.run_inputs import RunInputs
from espst.models.trained_rows import RowTexts, TrainedRows, trained_rows_file
from espst.recipe.jobs import Job

_START, _WEIGHTS = "start", "model.best"
_MOST_CHANGED = 0.5  # of the rows
_LEAST_EPOCHS, _EPOCHS_A_CHANGE, _RATE = 0.05, 1.0, 0.3  # as shares of the first training's


class WarmStart(NamedTuple):
    """`changed` is the share of the training rows that are new or corrected."""

    model: str
    changed: float


def has_warm_start(folder: Path) -> bool:
    return Origin.read(folder / _START / _WEIGHTS) is not None


def as_started(job: Job) -> Job | None:
    """Return the job with its warm start's flags, or None if the options they replace changed."""
    if not (record := Origin.read(model := job.outdir / _START / _WEIGHTS)):
        return job
    if record.settings != _replaced(job):
        return None
    own = {**record.notes, "init": model}
    flags = [str(word) for name, value in own.items() for word in (f"--{name}", value)]
    return Job([*job.words, *flags], updated(job.options, own))


def _replaced(job: Job) -> dict[str, object]:
    values = flatten(job.options)
    init = values.get("init") and digest(Path(values["init"]))
    return {"epochs": values["epochs"], "lr": values["lr"], "init": init}


def plan_warm_start(job: Job, held_out: Sequence[Path]) -> WarmStart | None:
    """Say whether to go on from the training in the job's folder, whose data alone has changed."""
    from espst.tasks.seq2seq import Seq2SeqTask
    from espst.tasks.train import seeded_task

    if not any(job.outdir.glob("model.*.avg.best")):  # it never finished
        return None
    model = best_model([job.outdir], job.outdir)
    with quiet():
        task, earlier, held = (
            seeded_task(job.options),
            TrainedRows.beside(model),
            RunInputs.beside(model),
        )
    if not (isinstance(task, Seq2SeqTask) and earlier and held and task.can_start_from(held)):
        return None
    rows = [*task.rows()]
    now = task.trained_rows()
    if any(earlier.has(row) and not now.has(row) for row in _rows_of(held_out)):
        return None
    changed = sum(not earlier.has_unchanged(row) for row in rows) / len(rows)
    return WarmStart(model.name, changed) if changed <= _MOST_CHANGED else None


def _rows_of(folders: Sequence[Path]) -> Iterator[RowTexts]:
    """Each text counts by itself, whichever language it is in."""
    for data in map(DataDir.read, folders):
        for table in (own for name, own in data.tables.items() if name.startswith("text")):
            yield from (RowTexts(key, text, "") for key, text in table.items())


def hold_warm_start(job: Job, plan: WarmStart, earlier: Path) -> None:
    """Copy the model from `earlier`, where the job's folder has moved to."""
    model, source = job.outdir / _START / _WEIGHTS, earlier / plan.model
    trained_rows_file(model).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, model)
    shutil.copy(source.with_name(MODEL_JSON), model.parent)
    shutil.copy(trained_rows_file(source), trained_rows_file(model))
    values = flatten(job.options)
    share = _LEAST_EPOCHS + _EPOCHS_A_CHANGE * plan.changed
    flags = {"epochs": max(round(share * values["epochs"]), 1)}
    flags |= {"lr": round(_RATE * values["lr"], 12)} if values["lr"] else {}
    Origin(model, _replaced(job), {}, {}, flags).write()
