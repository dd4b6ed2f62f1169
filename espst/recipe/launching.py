"""Give jobs to a launcher of cmd.sh, with the GPUs and cores that the options ask for."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from espst.base.signals import forwarding_stops
from espst.base.writing import write_text
from espst.devices.options import DeviceOptions

_CORES_FOR_A_GPU = 2  # one drives it, and one reads ahead
_CORES_WITHOUT_A_GPU = 4


@dataclass(frozen=True)
class Launcher:
    """A launcher of cmd.sh with its own options, and the device that its jobs are to use."""

    command: str
    options: DeviceOptions

    @property
    def is_local(self) -> bool:
        return "run.pl" in (Path(word).name for word in shlex.split(self.command))

    @cached_property
    def gpus(self) -> int:
        """The machine that submits to a cluster tells nothing of the nodes, so it is not asked."""
        name = self.options.device_name
        if name == "auto" and self.is_local and (self.options.ngpu or 0) < 2:
            return min(_usable_gpus(), 1)
        return (self.options.ngpu or 1) if name == "auto" or name.startswith("cuda") else 0

    @property
    def is_on_cpu(self) -> bool:
        return not self.gpus and self.options.device_name in ("auto", "cpu")

    def device_flags(self) -> list[str]:
        """Return the flags that make a job's command use what the launcher gives it."""
        name = self.options.device_name
        return [
            "--ngpu",
            str(self.gpus),
            *["--device", name] * (name not in ("auto", "cpu", "cuda")),
        ]

    def launch(self, words: Sequence[object], workers: int = 0) -> None:
        """`workers` is the number of loader workers in each process of a job."""
        own, resources = shlex.split(self.command), ["--gpu", str(self.gpus)]
        if not (self.is_local or {"--num-threads", "--num_threads"} & {*own}):
            cores = _CORES_FOR_A_GPU if self.gpus else _CORES_WITHOUT_A_GPU
            resources += ["--num-threads", str(max(self.gpus, 1) * (cores + max(workers, 0)))]
        run_command([*own, *resources, *map(str, words)])

    def launch_array(self, stem: Path, commands: Sequence[Sequence[str]], workers: int = 0) -> None:
        """Write each command as `STEM.N.sh`, and run those as one array, with logs beside them."""
        for number, command in enumerate(commands, 1):
            write_text(Path(f"{stem}.{number}.sh"), f"exec {shlex.join(command)}\n")
        one_at_a_time = ["--max-jobs-run", 1] if self.is_local and not self.is_on_cpu else []
        array = f"JOB=1:{len(commands)}", f"{stem}.JOB.log", "bash", f"{stem}.JOB.sh"
        self.launch([*one_at_a_time, *array], workers)


def _usable_gpus() -> int:
    """Another process tries them, since this one would hold their memory while the job runs."""
    import torch

    if not torch.cuda.device_count():
        return 0
    return int(subprocess.check_output([sys.executable, "-m", "espst", "count_gpus"]))


def run_command(words: Sequence[str]) -> None:
    """A signal is passed on, so that training can save itself."""
    process = subprocess.Popen(words)
    with forwarding_stops(process.send_signal):
        if status := process.wait():
            raise SystemExit(status if status > 0 else 128 - status)  # it has said why
