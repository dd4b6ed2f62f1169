"""Measure BLEU against latency on Mboshi's `dev` with SimulEval, and the speed of one long stream.

After `make references`:  python live_latency.py exp/model.espst MBOSHI_CORPUS
"""

import argparse
import csv
import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from joined_speech import RATE, joined, mboshi_recordings
from measuring import REFERENCES, print_heading, print_row, run
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

import espst
from espst.audio.recordings import read_source
from espst.text import moses

CHUNK = 0.1  # seconds


def simuleval(model: Path, folder: Path, step: float) -> tuple[dict[str, str], list[str]]:
    """Return its scores, and the translations."""
    os.environ["PYTHONPATH"] = str(REFERENCES / "simuleval")
    run(
        *(sys.executable, "-m", "simuleval.cli", "--output", out := folder / str(step)),
        *("--agent-class", "espst.translate.simuleval_agent.Agent", "--model", model),
        *("--source", folder / "source", "--target", folder / "target"),
        *("--source-segment-size", round(1000 * step), "--step", step),
    )
    (scores,) = csv.DictReader((out / "scores.tsv").read_text().splitlines(), delimiter="\t")
    lines = (out / "instances.log").read_text("utf-8").splitlines()
    return scores, [json.loads(line)["prediction"] for line in lines]


def p_value(baseline: list[str], system: list[str], references: list[str]) -> float:
    test = PairedTest([("a", baseline), ("b", system)], {"BLEU": BLEU()}, [references], "bs")
    return test()[1]["BLEU"][1].p_value


def curve(
    model: Path, recordings: Sequence[Path], references: list[str], steps: list[float]
) -> None:
    offline = [own.text for own in espst.load(model).translate(recordings)]
    print_heading("Step", "LAAL", "BLEU", "p against offline")
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("source", recordings), ("target", references)):
            Path(folder, name).write_text("".join(f"{own}\n" for own in lines), "utf-8")
        for step in steps:
            scores, texts = simuleval(model, Path(folder), step)
            laal, bleu = float(scores["LAAL"]) / 1000, float(scores["BLEU"])
            print_row(
                f"{step} s",
                f"{laal:.2f} s",
                f"{bleu:.1f}",
                f"{p_value(offline, texts, references):.2f}",
            )
    print_row("Offline", "", f"{BLEU().corpus_score(offline, [references]).score:.1f}", "")


def one_stream(model: Path, recordings: Sequence[Path]) -> None:
    torch.set_num_threads(1)
    samples = joined(read_source(str(own)) for own in recordings)[0].astype("int16")
    stream, size, texts, lag, worst = espst.load(model).stream(), round(CHUNK * RATE), [], 0.0, 0.0
    began = time.perf_counter()
    for start in range(0, len(samples), size):
        started = time.perf_counter()
        texts.append(
            stream.feed(samples[start : start + size], start + size >= len(samples)).committed
        )
        lag = max(lag - CHUNK, 0) + time.perf_counter() - started
        worst = max(worst, lag)
    factor = (time.perf_counter() - began) * RATE / len(samples)
    lines = "".join(texts).count("\n")
    print(
        f"\nAs one stream on one thread: a real-time factor of {factor:.2f}, at most {worst:.2f} s"
    )
    print(f"behind the sound, and {lines} lines for {len(recordings)} utterances")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--steps", type=float, nargs="*", default=[0.3, 0.5, 0.8])
    parser.add_argument("--set", default="dev")
    parser.add_argument("--first", type=int, help="take only this many utterances, for tuning")
    arguments = parser.parse_args()
    recordings = mboshi_recordings(arguments.corpus.absolute(), arguments.set)[: arguments.first]
    texts = (own.with_suffix(".fr.cleaned").read_text("utf-8").strip() for own in recordings)
    references = [moses.detokenise(own, "fr") for own in texts]
    curve(arguments.model, recordings, references, arguments.steps)
    one_stream(arguments.model, recordings)


if __name__ == "__main__":
    main()
