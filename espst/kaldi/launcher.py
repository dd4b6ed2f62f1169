"""Run a command, or an array of them, on this machine with a log each: Kaldi's run.pl."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from espst.base.errors import InputError
from espst.base.signals import forwarding_stops
from espst.base.system import usable_cores

_ARRAY = re.compile(r"(?P<name>[A-Za-z_]\w*)=(?P<first>\d+)(?::(?P<last>\d+))?")
# Kaldi's recipes pass these as words of their own, and expect a shell to act on them.
_OPERATORS = re.compile(r"\|\|?|&&|;|<|[12]?>>?|[12]?>&[12]")
_LOG_LINES_SHOWN = 8


@dataclass(frozen=True)
class Job:
    log: Path
    words: Sequence[str]

    @property
    def command(self) -> str:
        """The shell command. Every word but an operator is quoted, so text stays text."""
        return " ".join(w if _OPERATORS.fullmatch(w) else shlex.quote(w) for w in self.words)

    def status(self) -> int | None:
        """Return the exit status that ends the log, if one does."""
        ending = (
            re.search(rb"# Ended \(code (-?\d+)\).*\n\Z", self.log.read_bytes())
            if self.log.exists()
            else None
        )
        return int(ending[1]) if ending else None


def failure(failed: Sequence[Job], total: int) -> str:
    log = failed[0].log
    tail = log.read_text("utf-8", "replace").splitlines()[2:-1][-_LOG_LINES_SHOWN:]
    return "\n  ".join([f"{_count(failed, total)} failed; {log} ends:", *tail])


def _count(failed: Sequence[Job], total: int) -> str:
    return "the job" if total == 1 else f"{len(failed)} of {total} jobs"


def expand(words: Sequence[str]) -> list[Job]:
    """Turn `[JOB=1:N] LOG COMMAND...` into jobs, with JOB replaced by each one's number."""
    array = _ARRAY.fullmatch(words[0]) if words else None
    words = words[1:] if array else words
    if len(words) < 2:
        raise InputError("expected [JOB=1:N] LOG COMMAND...")
    if not array:
        return [Job(Path(words[0]), words[1:])]
    name, first = array["name"], int(array["first"])
    numbers = range(first, int(array["last"] or first) + 1)
    if not numbers:
        raise InputError(f"{array[0]} is an empty range; write {name}=1:N")
    if len(numbers) > 1 and name not in words[0]:
        raise InputError(f"{words[0]}: the jobs would share this log; put {name} in its name")
    filled = ([word.replace(name, str(number)) for word in words] for number in numbers)
    return [Job(Path(log), command) for log, *command in filled]


@dataclass
class LocalPool:
    """Runs no more jobs at once than there are cores, and shares the cores among them."""

    max_jobs: int | None = None
    echo: bool = False
    append: bool = False
    _running: set["subprocess.Popen[bytes]"] = field(default_factory=set)
    _stopped: bool = False

    def run(self, jobs: Sequence[Job]) -> None:
        """Run every job, and raise InputError if any fails."""
        width = min(len(jobs), usable_cores(), self.max_jobs or len(jobs))
        share = {"OMP_NUM_THREADS": str(usable_cores() // width)} if width > 1 else {}
        environment = share | dict(os.environ)
        with forwarding_stops(self._forward), ThreadPoolExecutor(width) as pool:
            labels = [f"{job.log.stem}: " * (width > 1) for job in jobs]
            codes = list(pool.map(self._run_one, jobs, labels, [environment] * len(jobs)))
        if failed := [job for job, code in zip(jobs, codes, strict=True) if code]:
            raise InputError(self._failure(failed, len(jobs)))

    def _forward(self, number: int) -> None:
        """Pass a signal on and keep waiting, so that training can write its snapshot."""
        self._stopped = True
        for process in list(self._running):
            process.send_signal(number)

    def _run_one(self, job: Job, label: str, environment: dict[str, str]) -> int:
        """`label` starts each echoed line, to tell it from those of the jobs beside it."""
        if self._stopped:
            return 1
        job.log.parent.mkdir(parents=True, exist_ok=True)
        with job.log.open("ab" if self.append else "wb", buffering=0) as log:
            log.write(os.fsencode(f"# {job.command}\n# Started at {time.ctime()}\n"))
            started = time.monotonic()
            process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", job.command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if self.echo else log,
                stderr=subprocess.STDOUT,
                env=environment,
            )
            self._running.add(process)
            for line in process.stdout or ():
                log.write(line)
                if not line.startswith(b"# "):  # which is for the log alone
                    sys.stderr.write(label + line.decode(errors="replace"))
            code = process.wait()
            self._running.discard(process)
            log.write(f"# Ended (code {code}) after {time.monotonic() - started:.0f} s\n".encode())
        return code

    def _failure(self, failed: Sequence[Job], total: int) -> str:
        if self._stopped:
            return f"{_count(failed, total)} did not finish before the signal to stop"
        if self.echo:
            return f"{_count(failed, total)} failed; the log is {failed[0].log}"
        return failure(failed, total)
