"""Tell a running run.sh which stage is due next, and show the state of each."""

import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from espst.base.errors import InputError
from espst.base.origin import Origin
from espst.base.writing import write_text
from espst.evaluation.summary import LATEST_SUMMARY, SUMMARY, publish
from espst.recipe import locks, stage_records
from espst.recipe.adoption import adopt_folder
from espst.recipe.closing import closing_lines
from espst.recipe.description import Recipe
from espst.recipe.moving_aside import LATEST_PACK
from espst.recipe.names import flag_of
from espst.recipe.preflight import check_ahead
from espst.recipe.relocation import make_relative
from espst.recipe.stage_records import read_record, why_run_again, why_unusable
from espst.recipe.stages import Stage, stages_of
from espst.recipe.tracked_scores import send_test_scores


def start(recipe: Recipe, seconds: int) -> None:
    """Take the locks, refuse to build on what is out of date, and begin the first stage due."""
    stages = stages_of(recipe)
    locks.lock_experiment(recipe)
    write_text(_due_file(recipe), "")
    locks.lock_data(exclusive=False)
    adopt_folder(recipe, stages)
    if any(stage.is_wanted for stage in stages):
        if not recipe.is_true("force"):
            _check_earlier([stage for stage in stages if 0 <= stage.number < int(recipe["stage"])])
        check_ahead(recipe, [stage for stage in stages if stage.is_wanted])
    _begin_next(recipe, stages, seconds)


def advance(recipe: Recipe, seconds: int) -> None:
    """Record the stage that has just run, and begin the next that is due."""
    stages, function = stages_of(recipe), _due_file(recipe).read_text().strip()
    index = [stage.function for stage in stages].index(function)
    if stages[index].number == 0:
        make_relative(Path("data").glob("*/wav.scp"), Path.cwd())
    stage_records.finish(stages[index])
    if stages[index].number == 5:
        _track_scores(stages[index])
    if function == "pack" and stages[index].is_of_one_system:
        print(*closing_lines(recipe), sep="\n")
    _begin_next(recipe, stages[index + 1 :], seconds)


def _track_scores(stage: Stage) -> None:
    record = read_record(stage)
    for summary in (path for path in (record.outputs if record else ()) if path.name == SUMMARY):
        send_test_scores(summary.parent)


def _due_file(recipe: Recipe) -> Path:
    """It names the function that run.sh is to call, or is empty at the end."""
    return Path(f"{recipe['state']}.due")


def _begin_next(recipe: Recipe, stages: Sequence[Stage], seconds: int) -> None:
    for stage in (stage for stage in stages if stage.is_wanted):
        heading, record = f"== stage {stage.number}: {stage.title}", read_record(stage)
        reason = record and why_run_again(stage, record)
        is_trusted = not (stage.is_opaque or recipe.is_true("force"))
        if record and is_trusted and not reason and not record.notes.get("is_adopted"):
            print(heading, "is already finished" if stage.number in (3, 4) else "is up to date")
            _show_again(record)
            if stage.function == "pack" and stage.is_of_one_system:
                print(*closing_lines(recipe), sep="\n")
            continue
        locks.lock_data(exclusive=stage.is_for_data and stage.number >= 0)
        last = stage_records.last_seconds(stage) or 0
        details = [reason, f"last time it took {_clock(last)}" * (last >= 60)]
        print(f"{heading} ({_clock(seconds)})", *filter(None, details), sep="; ")
        stage_records.begin(stage)
        write_text(_due_file(recipe), f"{stage.function}\n")
        return
    write_text(_due_file(recipe), "")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def _show_again(record: Origin) -> None:
    """Make a skipped stage's scores or pack the recipe's latest, as running it would."""
    for summary in (path for path in record.outputs if path.name == SUMMARY):
        for name, entry in publish(summary.parent, LATEST_SUMMARY).items():
            print(f"{name}:", ", ".join(f"{key} {value}" for key, value in entry.items()))
    if (link := record.notes.get("link")) and (
        LATEST_PACK.is_symlink() or not LATEST_PACK.exists()
    ):
        LATEST_PACK.unlink(missing_ok=True)
        LATEST_PACK.symlink_to(link)
        print(f"{LATEST_PACK} is {LATEST_PACK.parent / link}")


def _check_earlier(stages: Sequence[Stage]) -> None:
    for index, stage in enumerate(stages):
        if record := read_record(stage):
            if reason := why_unusable(stage, record) or _why_overtaken(stage, stages[:index]):
                raise InputError(f"stage {stage.number} is out of date: {reason}; {_advice(stage)}")
        elif _is_lacking(stage, stages[:index], stages[index + 1 :]):
            raise InputError(f"stage {stage.number} ({stage.title}) has not run; {_advice(stage)}")


def _why_overtaken(stage: Stage, earlier: Sequence[Stage]) -> str | None:
    """What a custom data stage reads is not known, so any earlier stage may have changed it."""
    since = stage_records.recorded_at(stage)
    rerun = (own for own in earlier if read_record(own) and stage_records.recorded_at(own) > since)
    first = next(rerun, None) if stage.is_for_data and stage.is_custom else None
    return f"stage {first.number} has run since" if first else None


def _is_lacking(stage: Stage, earlier: Sequence[Stage], later: Sequence[Stage]) -> bool:
    """Say whether a stage with no record must run first.

    Data made by hand will do, and so will a model that is there, whatever it started from.
    """
    if stage.is_for_data:
        may_be_done = stage.is_custom and not any(map(read_record, earlier))  # somewhere unknown
        return not (may_be_done or any(own.is_for_data and read_record(own) for own in later))
    has_models = any(own.number == 4 and own.product.exists() for own in later)
    is_needed = stage.function == "train_language_model" or (stage.number < 5 and not has_models)
    return is_needed and stage.is_of_one_system and not stage.product.exists()


def _advice(stage: Stage) -> str:
    """Give the command line again, but from this stage on."""
    recipe = stage.recipe
    words = [recipe.script, *recipe.without("stage", "stop-stage", "status", "force", "experiment")]
    for name, value in stage_records.given_then(stage).items():
        words += [flag_of(name), value] * (name not in recipe.given)
    advice = f"run `{shlex.join([*words, '--stage', str(stage.number)])}`"
    if (
        0 < stage.number < 5
        and int(recipe["stage"]) >= 5
        and Path(recipe["expdir"], "results/log").exists()
    ):
        earlier = shlex.join([recipe.script, "--experiment", recipe["expdir"]])
        return f"{advice}, or `{earlier}` to decode and pack the model as it is"
    return advice


def status(recipe: Recipe) -> Iterator[str]:
    """Yield a line for each stage. One that follows a stage that is not done is out of date too."""
    stages, due = [stage for stage in stages_of(recipe) if stage.number >= 0], _due_file(recipe)
    running = due.read_text().strip() if locks.is_locked(recipe) and due.exists() else ""
    if not running:
        adopt_folder(recipe, stages)
    yield recipe["expdir"]
    undone: Stage | None = None
    for stage in stages:
        state = _running(stage) if stage.function == running else _state(stage, undone)
        undone = undone or (None if state.startswith("done") else stage)
        yield f"stage {stage.number}  {stage.title:<22}{state}"


def _state(stage: Stage, undone: Stage | None) -> str:
    if not (record := read_record(stage)):
        if stage.is_for_data or not stage.product.exists():
            return "not run"
    elif reason := why_run_again(stage, record):
        return f"out of date: {reason}"
    if undone:
        return f"out of date: stage {undone.number} comes first"
    is_known = record and not record.notes.get("is_adopted")
    return "done" if is_known else "done, with no record of its options; running it will check them"


def _running(stage: Stage) -> str:
    record, last = read_record(stage), stage_records.last_seconds(stage)
    spent = time.time() - record.notes.get("started", time.time()) if record else 0
    logs = sorted(Path(stage.recipe["expdir"]).glob("*train*.log"), key=os.path.getmtime)
    if stage.number in (3, 4) and logs and (left := _logged_eta(logs[-1])):
        return f"running for {_clock(spent)}; its log gives {left} left"
    guess = (
        f"; about {_clock(last - spent)} left, going by last time" if last and last > spent else ""
    )
    return f"running for {_clock(spent)}{guess}"


def _logged_eta(log: Path) -> str | None:
    last_start = log.read_text("utf-8", "replace").rpartition("# Started")[2]
    return [None, *re.findall(r"ETA ([\d:]+)", last_start)][-1]
