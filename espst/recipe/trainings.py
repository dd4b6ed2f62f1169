"""Run a stage's queue of trainings. A run that one of them would change first moves aside whole."""

import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from espst.base.digests import digest, digests
from espst.base.errors import InputError
from espst.base.options import flatten, option, updated
from espst.base.origin import tell_stage
from espst.devices.options import DeviceOptions
from espst.recipe import moving_aside
from espst.recipe.jobs import Job
from espst.recipe.launching import Launcher
from espst.recipe.run_contents import hold_for_packing
from espst.recipe.warm_start import as_started, has_warm_start, hold_warm_start, plan_warm_start
from espst.tasks.history import snapshots_in

if TYPE_CHECKING:
    from espst.tasks.dry_run import Outcome

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class QueueOptions(DeviceOptions):
    """Running"""

    cmd: str = option("the launcher, with its own options", "run.pl --echo true --append true")
    log: Path = option("the path of the logs, before .log or .N.log")
    ngpu: int | None = option("GPUs for each; by default one if one works", None, low=0)
    resume: str | None = option("a snapshot, or none; by default each run continues", None)
    on_change: str | None = option(
        "as in st_train.py, or warm; by default restart, or refuse a snapshot", None
    )
    held_out: tuple[str, ...] = option("data directories that a warm start must not know", ())

    def starting_flags(self) -> list[str]:
        resume = {None: "auto", "none": ""}.get(self.resume, str(self.resume))
        usual = "restart" if resume in ("auto", "") else "refuse"
        on_change = self.on_change if self.on_change not in (None, "warm") else usual
        return ["--resume", resume, "--on-change", str(on_change)]

    @property
    def is_warm(self) -> bool:
        return self.on_change == "warm" and not self.resume


def run_trainings(jobs: Sequence[Job], options: QueueOptions, notes: Mapping[str, object]) -> None:
    """`notes` go into the pack.yaml of each run that is trained, so that it can be used at once."""
    inputs = digests(path for job in jobs for path in (*job.configs(), *job.inputs()))
    runs = defaultdict(list)
    for job in jobs:
        _borrow(job, options)
        runs[_run_of(job)].append((job, _outcome(job, options)))
    due = []
    for run, planned in runs.items():
        _start_anew(run, planned, options)
        for job, outcome in planned:
            if outcome.action == "nothing":
                print(f"{job.outdir}: training is already finished, {outcome.reason}")
                continue
            due.append(as_started(job) or job)
            if job.outdir.name == "results" and job.options.task in ("st", "asr"):
                hold_for_packing(run, notes)
    if due:
        _launch(due, options)
    tell_stage(inputs, digests(path for job in jobs for path in _products(job.outdir)))


def _run_of(job: Job) -> Path:
    """A training is a part of its experiment, except for a language model's."""
    return job.outdir if job.outdir.parent == Path("exp") else job.outdir.parent


def _outcome(job: Job, options: QueueOptions) -> "Outcome":
    from espst.tasks.dry_run import Outcome, dry_run

    started = as_started(job)
    if started is None or (has_warm_start(job.outdir) and not options.is_warm):
        return Outcome("replace", "it had only gone on from an earlier model")
    return dry_run(started.options)


def _borrow(job: Job, options: QueueOptions) -> None:
    """Take a pretraining from another run, if that has finished the very same one."""
    folder, run = job.outdir, job.options.training.run
    if folder.exists() or run.resume != "auto" or not re.fullmatch(r"asr|mt\d*", folder.name):
        return
    logs = sorted(folder.parent.parent.glob(f"*/{folder.name}/log"))
    for log in {digest(log): log for log in logs[::-1]}.values():
        there = updated(job.options, {"outdir": log.parent, "on_change": "restart"})
        with suppress(InputError):
            if _outcome(Job(job.words, there), options).action == "nothing":
                moving_aside.copy_training(log.parent, folder)
                logger.info("%s is a copy of %s, which has the same settings", folder, log.parent)
                return


def _start_anew(run: Path, planned: Sequence[tuple[Job, "Outcome"]], options: QueueOptions) -> None:
    """Make room for the trainings that are replaced, and give a warm start to those that can."""
    held_out = list(map(Path, options.held_out))
    changed = [job for job, outcome in planned if outcome.is_by_data and options.is_warm]
    warm = [(job, plan) for job in changed if (plan := plan_warm_start(job, held_out))]
    if not (aside := _make_room(run, planned)):
        return
    reasons = [outcome.reason for _, outcome in planned if outcome.action == "replace"]
    for job, plan in warm:
        hold_warm_start(job, plan, aside / job.outdir.relative_to(run))
        logger.info("%s: %.0f%% of its rows are new or changed", job.outdir, 100 * plan.changed)
    if warm:
        logger.warning(
            "%s goes on from its last models, which are now in %s; to start afresh, "
            "give --stage 3 --force --on-change restart",
            *(run, aside),
        )
    elif reasons:
        logger.warning("%s starts afresh (%s); the earlier run is now %s", run, reasons[0], aside)
    else:
        logger.warning("%s trains further; as it was until now, it is kept as %s", run, aside)


def _make_room(run: Path, planned: Sequence[tuple[Job, "Outcome"]]) -> Path | None:
    """Move the run aside if a model in it is replaced, or if it has results and is to change."""
    actions = {outcome.action for _, outcome in planned}
    if "replace" not in actions and (actions == {"nothing"} or not moving_aside.has_results(run)):
        return None
    kept = {job.outdir for job, outcome in planned if outcome.action != "replace"}
    kept |= {path for job, _ in planned for path in job.named_files()}
    if actions <= {"nothing", "start"}:  # as when an ensemble grows, which changes no other part
        kept |= {path.parent for path in run.glob("*/snapshot.*")}
    return moving_aside.move_run_aside(run, kept)


def _launch(jobs: Sequence[Job], options: QueueOptions) -> None:
    launcher = Launcher(options.cmd, options)
    commands = [[*job.words, *launcher.device_flags(), *_board_flags(job)] for job in jobs]
    workers = max(flatten(job.options).get("n_iter_processes", 0) for job in jobs)
    print(*map(shlex.join, commands), sep="\n", flush=True)
    if len(commands) == 1:
        launcher.launch([f"{options.log}.log", *commands[0]], workers)
    else:
        launcher.launch_array(options.log, commands, workers)


def _board_flags(job: Job) -> list[str]:
    if _run_of(job) == job.outdir or not job.outdir.is_relative_to("exp"):
        return []
    return ["--tensorboard-dir", str(moving_aside.board_of(job.outdir))]


def _products(folder: Path) -> list[Path]:
    newest = {step.unit: path for step, path in snapshots_in(folder).items()}
    return [folder / "log", folder / "model.json", *newest.values()]
