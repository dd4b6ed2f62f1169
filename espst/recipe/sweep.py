"""Run a recipe at each point of a grid. The trainings are one array job of cmd.sh's launcher."""

import itertools
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from espst.base.digests import digest_of
from espst.base.paths import STATE
from espst.devices.options import DeviceOptions
from espst.recipe.description import Recipe
from espst.recipe.launching import Launcher, run_command
from espst.recipe.names import name_recipe
from espst.recipe.settings import Settings, set_flags, sweep_points
from espst.recipe.stage_records import is_current
from espst.recipe.stages import stages_of

# A job of the array has its machine already.
_WITHIN_A_JOB = "--cuda-cmd", "run.pl --echo true --append true", "--decode-cmd", "run.pl"


def run_sweep(recipe: Recipe) -> None:
    """Points that need other features or units take turns, as they may share files."""
    points = [_at(recipe, values) for values in sweep_points(recipe)]
    if recipe.is_true("status"):
        for point in points:
            run_command(_command(point, -1, 100))
        return

    def data(point: Recipe) -> list[tuple[str, str]]:
        return sorted(Settings.of(point).data.items())

    for _, group in itertools.groupby(sorted(points, key=data), data):
        _run_group(list(group))
    runs = dict.fromkeys(point["expdir"] for point in points)
    print("compare the runs:  espst compare", shlex.join(runs))


def _at(recipe: Recipe, values: Mapping[str, str]) -> Recipe:
    arguments = [*recipe.without("sweep"), *set_flags(values)]
    return name_recipe(replace(recipe, arguments=arguments))[0]


def _run_group(points: Sequence[Recipe]) -> None:
    """Points that differ only in decoding share a training."""
    runs = {point["expdir"]: point for point in points[::-1]}
    firsts = [point for point in points if runs[point["expdir"]] is point]
    _run_here(firsts[0], -1, 2)
    for point in firsts:
        _run_here(point, 3, 3)  # one after another, so that each can use what the last has trained
    if due := [point for point in firsts if _is_due(point, 4, 4)]:
        _launch(due)
    for point in points:
        _run_here(point, 5, 100)


def _command(point: Recipe, first: int, last: int) -> list[str]:
    first, last = max(first, int(point["stage"])), min(last, int(point["stop_stage"]))
    stages = ["--stage", str(first), "--stop-stage", str(last)]
    return ["bash", point.script, *point.without("stage", "stop-stage"), *stages]


def _is_due(point: Recipe, first: int, last: int) -> bool:
    own = (stage for stage in stages_of(point) if stage.is_wanted and first <= stage.number <= last)
    return any(point.is_true("force") or stage.is_opaque or not is_current(stage) for stage in own)


def _run_here(point: Recipe, first: int, last: int) -> None:
    if _is_due(point, first, last):
        print("==", shlex.join(command := _command(point, first, last)), flush=True)
        run_command(command)


def _launch(points: Sequence[Recipe]) -> None:
    first = points[0]
    ngpu = int(first["ngpu"]) if first["ngpu"] else None
    launcher = Launcher(first["cuda_cmd"], DeviceOptions(device=first["device"] or None, ngpu=ngpu))
    own = *launcher.device_flags(), *_WITHIN_A_JOB
    stem = Path(STATE.parent, "sweep", digest_of([point["expdir"] for point in points])[:8], "run")
    for number, point in enumerate(points, 1):
        print(f"== training {point['expdir']}; its log is {stem}.{number}.log", flush=True)
    launcher.launch_array(stem, [[*_command(p, 4, 5), *own] for p in points])
