"""Train and decode with ESPnet1 and espst in turn, through their commands. See `make bench`."""

import argparse
import os
import re
import shutil
import tempfile
from collections import ChainMap, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from made_up import DICTIONARY, write_set
from measuring import (
    CONF,
    PRODUCTS,
    Run,
    matmul_rate,
    operations,
    print_heading,
    print_row,
    ratio,
    run,
)

from espst.audio.preprocess import Preprocess
from espst.base.json_stream import read_json
from espst.base.system import usable_cores
from espst.base.writing import write_json
from espst.data.batch import Batch, BatchReader
from espst.data.data_json import DataJson
from espst.decoding.searcher import Searcher
from espst.models.loading import load_model
from espst.search.options import LengthRatios, SearchOptions

TASKS = {"transformer": "st", "conformer": "st", "hybrid": "asr"}
BATCH, STEPS = 16, 3
DECODED = {"transformer": 128, "conformer": 24, "hybrid": 24}
LENGTH_RATIO = 0.17  # about four tokens a second
CTC_WEIGHT = 0.5
_SAMPLED = 4  # utterances whose arithmetic is counted


def make_data() -> None:
    DICTIONARY.write(Path("dict.txt"))
    for task, outputs in (("st", 2), ("asr", 1)):
        write_set(Path(f"{task}.train.json"), BATCH * STEPS, range(580, 621), outputs)
        write_set(Path(f"{task}.clip.json"), 1, range(50, 51), outputs)
        for name in (name for name in TASKS if TASKS[name] == task):
            write_set(Path(f"{name}.json"), DECODED[name], range(450, 751), outputs)


def train(product: str, name: str, *more: object) -> Run:
    task, out = TASKS[name], f"{name}.{product}"
    shutil.rmtree(out, ignore_errors=True)
    configs = ["--config", CONF / "common.yaml", "--config2", CONF / f"{name}.yaml"]
    files = ["--train-json", f"{task}.train.json", "--valid-json", f"{task}.clip.json"]
    files += ["--dict", "dict.txt", "--outdir", out]
    return run(*PRODUCTS[product], f"{task}_train", *configs, *files, *more)


def step_seconds(name: str, product: str) -> float:
    """The first step warms up. The last also validates, on half a second of speech."""
    times = [record["elapsed_time"] for record in read_json(Path(f"{name}.{product}/log"))]
    return float(median(after - before for before, after in pairwise(times)))


def model_of(name: str) -> Path:
    return Path(f"{name}.espnet1/model.loss.best")


def sample(path: str) -> tuple[Batch, float]:
    """Return a few utterances of middling length, and how many times as long the whole set is."""
    utterances = DataJson.read(Path(path)).utterances
    frames, middle = utterances.column("frames"), len(utterances) // 2
    chosen = utterances.take(frames.argsort()[middle - _SAMPLED // 2 : middle + _SAMPLED // 2])
    batch, _ = BatchReader(Path(path), Preprocess()).read(chosen)
    assert batch is not None
    return batch, frames.sum() / chosen.column("frames").sum()


def compare_training(name: str, repeats: int, rate: float) -> None:
    seconds, memory = defaultdict(list), defaultdict(list)
    quiet = ["--epochs", 1, "--report-interval-iters", 1, "--num-save-attention", 0]
    for product in list(PRODUCTS) * repeats:
        memory[product].append(train(product, name, *quiet, "--num-save-ctc", 0).gigabytes)
        seconds[product].append(step_seconds(name, product))
    model = load_model(model_of(name), TASKS[name]).model
    batch, times = sample(f"{TASKS[name]}.train.json")
    needed = 3 * operations(lambda: model(batch)) * times / STEPS  # forward, and two gradients
    print_row(
        name,
        *(f"{median(seconds[product]):.2f} s" for product in PRODUCTS),
        ratio(seconds["espnet1"], seconds["espst"]),
        *(f"{median(memory[product]):.2f} GB" for product in PRODUCTS),
        ratio(memory["espst"], memory["espnet1"]),
        f"{needed / median(seconds['espst']) / rate:.0%}",
    )


def decode(system: str, name: str, part: str) -> Run:
    """`system` is a product, or int8. ESPnet1 runs as in its recipes, one job on each core."""
    task, result = TASKS[name], f"{system}.{part}.result"
    command: list[object] = (
        ["st_trans"] if task == "st" else ["asr_recog", "--ctc-weight", CTC_WEIGHT]
    )
    command += ["--model", model_of(name), "--config", CONF / "decode.yaml"]
    command += ["--maxlenratio", LENGTH_RATIO, *(["--quantize", "int8"] * (system == "int8"))]
    command.append("--trans-json" if task == "st" else "--recog-json")
    data = Path(f"{name}.json" if part == "test" else f"{task}.clip.json")
    if system != "espnet1":
        return run(*PRODUCTS["espst"], *command, data, "--result-label", result)
    jobs, program = shares(data), ["/usr/bin/env", "OMP_NUM_THREADS=1", *PRODUCTS[system], *command]
    with ThreadPoolExecutor(len(jobs)) as pool:
        runs = [*pool.map(lambda own: run(*program, own, "--result-label", f"{own}.out"), jobs)]
    found = (read_json(Path(f"{own}.out"))["utts"] for own in jobs)
    write_json(Path(result), {"utts": dict(ChainMap(*found))})
    return Run(max(own.seconds for own in runs), sum(own.gigabytes for own in runs), "")


def shares(data: Path) -> list[Path]:
    """Deal the utterances out to a file for each core, by length, so that the jobs end together."""
    utts = sorted(read_json(data)["utts"].items(), key=lambda own: own[1]["input"][0]["shape"])
    paths = [data.with_suffix(f".{n}.json") for n in range(min(usable_cores(), len(utts)))]
    for index, path in enumerate(paths):
        write_json(path, {"utts": dict(utts[index :: len(paths)])})
    return paths


def decoding_operations(name: str) -> float:
    model = load_model(model_of(name), TASKS[name]).model
    options = SearchOptions(
        beam_size=10, penalty=0.6, lengths=LengthRatios(maxlenratio=LENGTH_RATIO)
    )
    search = Searcher(model, options, model.parts.decoder, CTC_WEIGHT * (TASKS[name] == "asr"))
    batch, times = sample(f"{name}.json")
    return operations(lambda: search(model.encode(batch))) * times


def agreement(system: str) -> str:
    ours, theirs = (read_json(Path(f"{s}.test.result"))["utts"] for s in (system, "espnet1"))
    tokens = [[utts[key]["output"][0]["rec_tokenid"] for utts in (ours, theirs)] for key in theirs]
    return f"{sum(a == b for a, b in tokens)} of {len(tokens)}"


def compare_decoding(name: str, repeats: int, rate: float) -> None:
    """Start-up is the time for a clip of half a second."""
    systems = [*PRODUCTS, "int8"]
    whole, net, memory = defaultdict(list), defaultdict(list), {}
    for system in systems * repeats:
        start_up, timed = decode(system, name, "clip"), decode(system, name, "test")
        whole[system].append(timed.seconds)
        net[system].append(timed.seconds - start_up.seconds)
        memory[system] = timed.gigabytes
    audio = DataJson.read(Path(f"{name}.json")).utterances.column("frames").sum() / 100
    share = decoding_operations(name) / median(net["espst"]) / rate
    for system in systems[1:]:
        print_row(
            name + ", int8" * (system == "int8"),
            *(f"{median(net[s]) / audio:.4f}" for s in ("espnet1", system)),
            ratio(net["espnet1"], net[system]),
            ratio(whole["espnet1"], whole[system]),
            *(f"{memory[s]:.2f} GB" for s in ("espnet1", system)),
            *((agreement(system), f"{share:.0%}") if system == "espst" else ("", "")),
        )


def measure_overhead(epochs: int = 3) -> None:
    """Run epochs of about a minute, with every report at its default."""
    steps = round(60 / step_seconds("transformer", "espst"))
    write_set(Path("minute.json"), BATCH * steps, range(580, 621), 2)
    write_set(Path("valid.json"), 3, range(580, 621), 2)
    flags = ["--train-json", "minute.json", "--valid-json", "valid.json", "--epochs", epochs]
    printed = train("espst", "transformer", *flags, "--tensorboard-dir", "board").printed
    total, _, overhead = map(float, re.findall(r"([\d.]+) s\b", printed.splitlines()[-1]))
    print(
        f"\nSnapshots, plots and logs: {overhead / epochs:.2f} s of an epoch of "
        f"{total / epochs:.0f} s, or {overhead / total:.1%}"
    )


def compare(names: Sequence[str], repeats: int, overhead: bool) -> None:
    make_data()
    rate, threads = matmul_rate(), torch.get_num_threads()
    print(f"torch {torch.__version__}, {threads} threads, matmul at {rate / 1e9:.0f} GFLOP/s")
    memory = "ESPnet1's memory", "espst's"
    print_heading("Training step", "ESPnet1", "espst", "Speed", *memory, "Memory", "Of matmul rate")
    for name in names:
        compare_training(name, repeats, rate)
    speeds = "ESPnet1's RTF", "espst's", "Speed", "With start-up"
    print_heading("Decoding", *speeds, *memory, "Same hypothesis", "Of matmul rate")
    for name in names:
        compare_decoding(name, repeats, rate)
    if overhead and "transformer" in names:
        measure_overhead()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--no-overhead", action="store_true", help="leave out the long epochs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare(arguments.models, arguments.repeats, not arguments.no_overhead)


if __name__ == "__main__":
    main()
