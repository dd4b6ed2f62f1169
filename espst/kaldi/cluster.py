"""Run jobs on Slurm or Grid Engine, and wait for them: Kaldi's slurm.pl and queue.pl."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.reading import numbered_lines
from espst.base.writing import write_text
from espst.kaldi.launcher import Job, failure


@dataclass(frozen=True)
class QueueConfig:
    """`rules` has the flags for an option's name and value; the value * stands for any."""

    source: object
    command: list[str]
    rules: dict[tuple[str, str], list[str]]
    defaults: dict[str, str]

    @classmethod
    def parse(cls, lines: Iterable[tuple[int, str]], source: object) -> "QueueConfig":
        config = cls(source, [], {}, {})
        for number, line in lines:
            try:
                config._add(shlex.split(line, comments=True))
            except ValueError:
                raise InputError(
                    f"{source}:{number}: expected `command PROGRAM...`, "
                    "`option NAME=VALUE FLAGS...` or `default NAME=VALUE`"
                ) from None
        if not config.command:
            raise InputError(f"{source}: has no `command` line; add one, such as `command sbatch`")
        return config

    def _add(self, words: list[str]) -> None:
        match words:
            case ["command", *command]:
                self.command[:] = command
            case ["default", setting]:
                name, value = setting.split("=", 1)
                self.defaults[name] = value
            case ["option", setting, *flags]:
                name, value = setting.split("=", 1)
                self.rules[name, value] = flags
            case [_, *_]:
                raise ValueError

    def submission(self, options: Mapping[str, str]) -> list[str]:
        words = list(self.command)
        for name, value in (self.defaults | dict(options)).items():
            flags = self.rules.get((name, value), self.rules.get((name, "*")))
            if flags is None and name == "num_threads":
                continue  # a recipe adds it unasked, and the command may ask for cores itself
            if flags is None:
                raise InputError(
                    f"{self.source}: has no rule for --{name.replace('_', '-')} {value}; "
                    f"add a line `option {name}=* FLAGS`"
                )
            words += [flag.replace("$0", value) for flag in flags]
        return words


@dataclass(frozen=True)
class Scheduler:
    """`waiting` has the flags that submit an array, print its number first, and wait for it."""

    config: Path
    default_config: str
    waiting: str
    index_variable: str
    cancel: str

    def read_config(self, path: Path | None) -> QueueConfig:
        if path or self.config.exists():
            return QueueConfig.parse(numbered_lines(path or self.config), path or self.config)
        lines = enumerate(self.default_config.splitlines(), 1)
        return QueueConfig.parse(lines, f"{self.config} does not exist, and the default")


SLURM = Scheduler(
    config=Path("conf/slurm.conf"),
    default_config="""command sbatch
        option gpu=0
        option gpu=* --gres=gpu:$0
        option mem=* --mem=$0
        option time=* --time=$0
        option num_threads=* --cpus-per-task=$0""",
    waiting="--parsable --wait --array=1-{count}%{at_once} --open-mode=append --output={log}",
    index_variable="SLURM_ARRAY_TASK_ID",
    cancel="scancel",
)
GRID_ENGINE = Scheduler(
    config=Path("conf/queue.conf"),
    default_config="""command qsub -V -cwd -S /bin/bash
        option gpu=0
        option gpu=* -l gpu=$0
        option mem=* -l mem_free=$0
        option time=* -l h_rt=$0
        option num_threads=1
        option num_threads=* -pe smp $0""",
    waiting="-terse -sync y -t 1-{count} -tc {at_once} -j y -o {log}",
    index_variable="SGE_TASK_ID",
    cancel="qdel",
)


def submit(scheduler: Scheduler, jobs: Sequence[Job], options: Mapping[str, str]) -> None:
    """`config`, `append` and `max_jobs_run` are ours; the config must know the other options."""
    options = dict(options)
    path, append = options.pop("config", None), options.pop("append", "false")
    at_once = options.pop("max_jobs_run", len(jobs))
    words = scheduler.read_config(Path(path) if path else None).submission(options)
    if not shutil.which(words[0]):
        raise InputError(f"{words[0]} is not on PATH; use the cluster, or choose local in cmd.sh")
    script = jobs[0].log.absolute().parent / "q" / f"{jobs[0].log.stem}.sh"
    write_text(script, _script(scheduler, jobs, append))
    log = script.with_suffix(".log")
    for stale in [log] if append == "true" else [log, *(job.log for job in jobs)]:
        stale.unlink(missing_ok=True)
    values = {"count": len(jobs), "at_once": at_once, "log": log}
    words += [flag.format_map(values) for flag in scheduler.waiting.split()]
    if _wait([*words, str(script)], scheduler.cancel):
        failed = [job for job in jobs if job.status() != 0]
        if failed and failed[0].status() is not None:
            raise InputError(failure(failed, len(jobs)))
        raise InputError(f"the scheduler ended a job, perhaps for its memory or time; see {log}")


def _script(scheduler: Scheduler, jobs: Sequence[Job], append: str) -> str:
    """On its node, each job goes through the local launcher, which keeps the log."""
    launcher = [sys.executable, "-m", "espst", "run.pl", "--append", append]
    cases = (
        f"    {number}) exec {shlex.join([*launcher, str(job.log), *job.words])} ;;"
        for number, job in enumerate(jobs, 1)
    )
    setup = [f"cd {shlex.quote(str(Path.cwd()))} || exit", "[ ! -f path.sh ] || . ./path.sh"]
    opening = ["#!/bin/bash", *setup, f"case ${scheduler.index_variable} in"]
    return "\n".join([*opening, *cases, "esac\n"])


def _wait(words: Sequence[str], cancel: str) -> int:
    """Return the submission's status. Ctrl-C or SIGTERM cancels the jobs."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout is not None
        number = re.match(rb"\d+", process.stdout.readline())
        try:
            if not number:
                raise InputError(f"{words[0]} refused the jobs; correct the options that it names")
            process.communicate()
        except KeyboardInterrupt:
            subprocess.run([cancel, os.fsdecode(number[0] if number else b"")])
            process.terminate()
            raise
        finally:
            signal.signal(signal.SIGTERM, handler)
    return process.returncode
