"""Train and decode a small model on two cores, alone and beside one busy process. For Linux."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from made_up import DICTIONARY, write_set
from measuring import PRODUCTS, print_heading, print_row, ratio, run

from espst.base.json_stream import read_json

MODEL = "--model-module conformer --use-cnn-module --cnn-module-kernel 9 --adim 160 --aheads 4 "
MODEL += "--transformer-input-layer conv2d_light --elayers 4 --eunits 480 --dlayers 2 --dunits 480"


def train() -> float:
    """Return the seconds of the updates after the first."""
    shutil.rmtree("run", ignore_errors=True)
    flags = f"{MODEL} --dict dict.txt --train-json set.json --valid-json clip.json --outdir run "
    flags += "--device cpu --batch-size 8 --opt adam --epochs 1 --report-interval-iters 1 "
    flags += "--report-bleu false --num-save-attention 0"
    run(*PRODUCTS["espst"], "st_train", *flags.split())
    log = read_json(Path("run/log"))
    return float(log[-1]["elapsed_time"] - log[0]["elapsed_time"])


def decode(batch: int) -> float:
    """Return the seconds that the command reports, which leave out its start-up."""
    flags = "--model run/model.loss.best --trans-json set.json --result-label result.json "
    flags += f"--beam-size 5 --maxlenratio -12 --minlenratio -11 --batchsize {batch}"
    printed = run(*PRODUCTS["espst"], "st_trans", *flags.split()).printed
    return float(re.findall(r"in ([\d.]+) s", printed)[-1])


def beside_a_busy_process(work: Callable[[], float]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return work()
        finally:
            busy.kill()


def measure(repeats: int) -> None:
    DICTIONARY.write(Path("dict.txt"))
    write_set(Path("set.json"), 200, range(250, 351), 1)
    write_set(Path("clip.json"), 1, range(50, 51), 1)
    print_heading("Work", "Alone", "Beside a busy process", "Slowdown")
    works = {"training": train, "decoding": lambda: decode(0), "as one batch": lambda: decode(200)}
    for name, work in works.items():
        alone, busy = zip(
            *((work(), beside_a_busy_process(work)) for _ in range(repeats)), strict=True
        )
        print_row(name, f"{median(alone):.1f} s", f"{median(busy):.1f} s", ratio(busy, alone))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure(parser.parse_args().repeats)


if __name__ == "__main__":
    main()
