"""Align Mboshi's dev set as one recording, to a transcript with lines removed and added.

python alignment.py PACK CORPUS

The corpus has no times that a person marked, but those of two HMM aligners.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from joined_speech import joined, mboshi_recordings, write_wav

from espst.audio.recordings import read_file

CHANGED, TOLERANCE, AGREEMENT = 0.05, 0.3, 0.15  # a share of the lines, and seconds


def reference_times(corpus: Path, paths: list[Path]) -> np.ndarray:
    """Return the start and end of the speech (utterances, aligners, 2). Some of LIMSI's are NaN."""
    words = defaultdict(list)
    for line in (corpus / "ZRC_scoring/mboshi/alignment_mb/alignment_word.txt").open(
        encoding="utf8"
    ):
        words[line.split()[0]] += map(float, line.split()[1:3])
    times = []
    for path in paths:
        folder = corpus / "forced_alignments_supervised_spkr/align-kit-old" / path.parent.name
        rows = map(str.split, (folder / f"{path.stem}.txt").read_text("utf8").splitlines())
        phones = [float(time) for row in rows if row[0] != "SIL" for time in row[1:]]
        times.append([(min(own), max(own)) for own in (words[path.stem] or [np.nan], phones)])
    return np.array(times)


def edited(paths: list[Path], others: list[Path]) -> list[tuple[int, str]]:
    """Return each line with its utterance's index, which is -1 if it is from elsewhere."""
    random, count = np.random.default_rng(0), round(CHANGED * len(paths))
    texts = [" ".join(own.with_suffix(".mb").read_text("utf8").split()) for own in paths + others]
    removed = random.choice(len(paths), count, replace=False)
    lines = [own for own in enumerate(texts[: len(paths)]) if own[0] not in removed]
    for text in random.choice(
        sorted({*texts[len(paths) :]} - {*texts[: len(paths)]}), count, False
    ):
        lines.insert(random.integers(len(lines) + 1), (-1, str(text)))
    return lines


def align(model: Path, samples: np.ndarray, texts: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "talk.txt")).write_text("\n".join(texts), "utf8")
        audio, started = write_wav(Path(folder, "talk.wav"), samples), time.monotonic()
        command = ["espst", "align", "--model", model, audio, text, "--format", "json"]
        (result,) = json.loads(subprocess.check_output(command))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    took = time.monotonic() - started
    print(f"{result['duration'] / 60:.0f} min took {took:.0f} s and {peak:.2f} GB")
    return result["lines"]


def report(found: list[Any], indices: np.ndarray, truth: np.ndarray) -> None:
    is_true = indices >= 0
    times = np.array([(own["start"], own["end"]) for own in found], float)[is_true]
    truth = truth[indices[is_true]]
    near = np.abs(times[:, None] - truth) <= TOLERANCE
    agreed = np.abs(truth[:, 0] - truth[:, 1]) <= AGREEMENT
    print(f"of {near[:, 0].size} starts and ends, these are within {TOLERANCE} s:")
    print(f"  of either aligner: {near.any(axis=1).mean():.1%}")
    print(f"  of LIMSI's: {near[:, 0].mean():.1%}; of KIT's: {near[:, 1].mean():.1%}")
    print(
        f"  of both, in the {agreed.sum()} where they agree: {near.all(axis=1)[agreed].mean():.1%}"
    )
    print(f"the aligners' own: {(np.abs(truth[:, 0] - truth[:, 1]) <= TOLERANCE).mean():.1%}")
    print(f"sentences with both near either aligner's: {near.any(axis=1).all(axis=1).mean():.1%}")
    lowest = np.lexsort((~is_true, [own["score"] for own in found]))[: (~is_true).sum()]
    print(f"of the {len(lowest)} lowest scores, {(~is_true[lowest]).sum()} are of foreign lines")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tuning", type=Path, help="ids from train to use, and not dev")
    parser.add_argument("--copies", type=int, default=1, help="repeat the set, for time and memory")
    arguments = parser.parse_args()
    paths, train = (mboshi_recordings(arguments.corpus, name) for name in ("dev", "train"))
    if arguments.tuning:
        chosen = set(arguments.tuning.read_text().split())
        paths = [path for path in train if path.stem in chosen]
    paths *= arguments.copies
    samples, starts = joined(map(read_file, paths))
    indices, texts = zip(*edited(paths, train), strict=True)
    truth = reference_times(arguments.corpus, paths) + np.array(starts[:-1])[:, None, None]
    report(align(arguments.model, samples, [*texts]), np.array(indices), truth)


if __name__ == "__main__":
    main()
