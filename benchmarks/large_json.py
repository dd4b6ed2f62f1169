"""Start training on ever larger data.json files, and report the time and the memory."""

import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from made_up import DICTIONARY, write_set
from measuring import PRODUCTS, print_heading, print_row

_TINY = "--model-module transformer --adim 8 --elayers 1 --eunits 8 --dunits 8 --ngpu 0 "
_TINY += "--asr-weight 0.3 --mtlalpha 1 --batch-size 8 --report-interval-iters 1"
_STEPS = 20


def field(pid: int | str, file: str, name: str) -> float:
    """Return a figure of Linux's, in GB."""
    found = re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def write_large_set(count: int) -> None:
    """Repeat a thousand utterances under new ids, since writing each anew would take minutes."""
    write_set(seed := Path("seed.json"), 1000, range(300, 701), 2)
    body = seed.read_bytes().split(b"\n", 2)[2].rsplit(b"\n", 3)[0]
    with Path("train.json").open("wb") as file:
        for copy in range(count // 1000):
            file.write(b",\n" if copy else b'{"utts": {\n')
            file.write(body.replace(b"utterance_0000", b"utterance_%04d" % copy))
        file.write(b"}}")


def measure(count: int, workers: int) -> None:
    files = "--dict dict.txt --train-json train.json --valid-json valid.json"
    flags = f"{_TINY} {files} --outdir out.{count}.{workers} --n-iter-processes {workers}"
    started = time.perf_counter()
    command = [*PRODUCTS["espst"], "st_train", *flags.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as process:
        assert process.stdout is not None
        process.stdout.readline()  # the table's heading comes with the first update
        seconds = time.perf_counter() - started
        for _ in range(_STEPS):
            process.stdout.readline()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        together = sum(field(pid, "smaps_rollup", "Pss") for pid in [process.pid, *children])
        peak = field(process.pid, "status", "VmHWM")
        os.killpg(process.pid, signal.SIGKILL)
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
            write_large_set(count)
            for number in workers:
                measure(count, number)


if __name__ == "__main__":
    main()
