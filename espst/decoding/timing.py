"""The line in which decoding logs its speed, and the real-time factor of a folder of such logs."""

import re
from pathlib import Path
from typing import NamedTuple

from espst.base.errors import InputError

_LINE = re.compile(r": (\d+) utterances, (\d+) frames, in ([\d.]+) s$", re.M)


class Timing(NamedTuple):
    utterances: int
    frames: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.utterances} utterances, {self.frames} frames, in {self.seconds:.3f} s"

    @classmethod
    def of_logs(cls, folder: Path, name: str) -> "Timing":
        """Add up the jobs that logged to `NAME.N.log`."""
        logs = (path.read_text("utf-8", "replace") for path in folder.glob(f"{name}.*.log"))
        jobs = [found[-1] for text in logs if (found := _LINE.findall(text))]
        if not jobs:
            raise InputError(f"{folder}: no {name}.N.log has a timing; decode with --verbose 1")
        utterances, frames, seconds = zip(*jobs, strict=True)
        return cls(sum(map(int, utterances)), sum(map(int, frames)), sum(map(float, seconds)))

    def report(self, shift: float) -> str:
        """`shift` is the milliseconds between frames."""
        audio = self.frames * shift / 1000
        return (
            f"Total audio duration: {audio:.3f} [sec]\n"
            f"Total decoding time: {self.seconds:.3f} [sec]\n"
            f"RTF: {self.seconds / audio if audio else 0:.3f}\n"
            f"Latency: {1000 * self.seconds / max(self.utterances, 1):.3f} [ms/sentence]"
        )
