"""A command that a stage gives to the launcher of cmd.sh, and the files that it will read."""

import itertools
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.base.options import flatten
from espst.base.user_code import class_sources, user_classes
from espst.base.writing import write_text
from espst.data.data_json import DataJson
from espst.kaldi.tables import files_named
from espst.models.config import MODEL_JSON
from espst.models.locating import model_file

_NOT_READ = {"outdir", "out", "result_label", "tensorboard_dir"}


@dataclass(frozen=True)
class Job:
    """A command line, and the options that it is parsed into."""

    words: Sequence[str]
    options: Any

    def named_files(self) -> list[Path]:
        values = (value for name, value in flatten(self.options).items() if name not in _NOT_READ)
        names = [own for value in values for own in (value if isinstance(value, list) else [value])]
        return [Path(name) for name in names if isinstance(name, str) and os.path.isfile(name)]  # noqa: PTH113, which never raises

    def configs(self) -> list[Path]:
        pairs = itertools.pairwise(self.words)
        return [Path(path) for flag, path in pairs if flag.startswith("--config")]

    def inputs(self) -> Iterator[Path]:
        """Yield the files that the options name, and the features and code that those lead to."""
        values = flatten(self.options)
        for path in self.named_files():
            yield path
            yield from filter(
                Path.is_file, [path.with_name(MODEL_JSON)] * path.name.endswith(".best")
            )
        for name, value in values.items():
            if value and name.endswith(("_init", "teacher")) and Path(str(value)).is_dir():
                yield model_file(Path(value))
            if value and name.endswith("json") and getattr(self.options, "task", "") != "mt":
                yield from files_named(DataJson.read(Path(value)).some_locations())
        if steps := values.get("preprocess_conf"):
            yield from Preprocess.read(Path(steps)).files()
        yield from (file for name in user_classes(values) for file in class_sources(name))


def gpus_or_default(ngpu: int | None) -> int:
    """Return one if there is one, unless a number was given."""
    if ngpu is not None:
        return ngpu
    import torch

    return min(torch.cuda.device_count(), 1)


def launch(launcher: str, gpus: int, words: Sequence[object]) -> None:
    run_command([*shlex.split(launcher), "--gpu", str(gpus), *map(str, words)])


def launch_array(launcher: str, gpus: int, stem: Path, commands: Sequence[Sequence[str]]) -> None:
    """Write each command as `STEM.N.sh`, and run those as one array job, with logs beside them."""
    for number, command in enumerate(commands, 1):
        write_text(Path(f"{stem}.{number}.sh"), f"exec {shlex.join(command)}\n")
    one_at_a_time = ["--max-jobs-run", 1] if gpus and launcher.startswith("run.pl") else []
    array = f"JOB=1:{len(commands)}", f"{stem}.JOB.log", "bash", f"{stem}.JOB.sh"
    launch(launcher, gpus, [*one_at_a_time, *array])


def run_command(words: Sequence[str]) -> None:
    """A signal is passed on, so that training can save itself."""
    process = subprocess.Popen(words)
    stops = signal.SIGINT, signal.SIGTERM
    handlers = {s: signal.signal(s, lambda number, _: process.send_signal(number)) for s in stops}
    try:
        if status := process.wait():
            raise SystemExit(status if status > 0 else 128 - status)  # it has said why
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
