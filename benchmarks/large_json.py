"""Start training on ever larger data.json files, and report the time and the memory."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from made_up import DICTIONARY, write_set
from measuring import PRODUCTS, print_heading, print_row

_TINY = "--model-module transformer --adim 8 --elayers 1 --eunits 8 --dunits 8 --ngpu 0 "
_TINY += "--asr-weight 0.3 --mtlalpha 1 --batch-size 32 --report-interval-iters 1"
_STEPS = 50


def field(pid: int | str, file: str, name: str) -> float:
    """Return a figure of Linux's, in GB."""
    found = re.search(rf"{name}: *\s(\d+)", Path(f"/proc/{pid}/{file}").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def measure(count: int, workers: int) -> None:
    files = "--dict dict.txt --train-json train.json --valid-json valid.json"
    flags = f"{_TINY} {files} --outdir out.{count}.{workers} --n-iter-processes {workers}"
    started = time.perf_counter()
    command = [*PRODUCTS["espst"], "st_train", *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        process.stdout.readline()  # the table's heading comes with the first update
        seconds = time.perf_counter() - started
        for _ in range(_STEPS):
            process.stdout.readline()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        together = sum(field(pid, "smaps_rollup", "Pss") for pid in [process.pid, *children])
        peak = field(process.pid, "status", "VmHWM")
        process.terminate()
    size = f"{Path('train.json').stat().st_size / 1e9:.2f} GB"
    print_row(
        f"{count:,}", size, workers, f"{seconds:.0f} s", f"{peak:.2f} GB", f"{together:.2f} GB"
    )


def main() -> None:
    print_heading("Utterances", "File", "Workers", "To the first update", "Peak", "All processes")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        DICTIONARY.write(Path("dict.txt"))
        write_set(Path("valid.json"), 1, range(600, 601), 2)
        for count, workers in ((100_000, [0]), (1_000_000, [0, 4])):
            write_set(Path("train.json"), count, range(300, 701), 2, distinct=100)
            for number in workers:
                measure(count, number)


if __name__ == "__main__":
    main()
