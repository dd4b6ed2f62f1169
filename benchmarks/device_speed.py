"""Time training and decoding with a model of MuST-C's size on one device. See `make check-gpu`."""

import argparse
import os
import re
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from made_up import DICTIONARY, write_set
from measuring import CONF, PRODUCTS, print_heading, print_row, run

from espst.base.json_stream import read_json

SECONDS = 6  # of an utterance
TOKENS = 25


def training_rate(device: str, dtype: str, batch: int) -> float:
    """Return the utterances a second of the median update, which leaves out the warming up."""
    configs = ["--config", CONF / "common.yaml", "--config2", CONF / "transformer.yaml"]
    files = ["--train-json", "train.json", "--valid-json", "clip.json", "--dict", "dict.txt"]
    flags = f"--outdir {dtype} --device {device} --train-dtype {dtype} --batch-size {batch} "
    flags += "--epochs 1 --report-interval-iters 1 --report-bleu false --num-save-attention 0"
    run(*PRODUCTS["espst"], "st_train", *configs, *files, *flags.split())
    times = [record["elapsed_time"] for record in read_json(Path(dtype, "log"))]
    return batch / median(after - before for before, after in pairwise(times))


def real_time_factor(device: str, dtype: str) -> float:
    """Return the command's own figure, which leaves out its start-up."""
    flags = f"--model {dtype}/model.loss.best --trans-json test.json --result-label {dtype}.json "
    flags += f"--device {device} --dtype {dtype} --beam-size 10 "
    flags += f"--maxlenratio -{TOKENS} --minlenratio -{TOKENS - 1}"
    printed = run(*PRODUCTS["espst"], "st_trans", *flags.split()).printed
    frames, seconds = re.findall(r"(\d+) frames, in ([\d.]+) s", printed)[-1]
    return 100 * float(seconds) / int(frames)


def measure(device: str) -> None:
    batch, updates, decoded = (8, 4, 16) if device == "cpu" else (64, 20, 512)
    lengths = range(100 * SECONDS - 50, 100 * SECONDS + 51)
    DICTIONARY.write(Path("dict.txt"))
    for name, count in {"train": batch * updates, "clip": 1, "test": decoded}.items():
        write_set(Path(f"{name}.json"), count, lengths, 2)
    print(f"\n{device}, torch {torch.__version__}: utterances of {SECONDS} s, {batch} an update")
    print_heading("Precision", "Training, utterances a second", "Decoding with beam 10, RTF")
    for dtype in ("float32",) if device == "cpu" else ("float32", "bfloat16", "float16"):
        rate = training_rate(device, dtype, batch)
        print_row(dtype, f"{rate:.1f}", f"{real_time_factor(device, dtype):.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure(parser.parse_args().device)


if __name__ == "__main__":
    main()
