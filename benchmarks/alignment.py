"""Align Mboshi's dev set as one recording, to a transcript with lines removed and added.

python alignment.py PACK CORPUS

The corpus has no times that a person marked. Praat, which must be on PATH, finds the speech in each
utterance by itself. The corpus's own HMM alignments are shown too, but they take in silence.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from joined_speech import joined, mboshi_recordings, write_wav
from measuring import PRODUCTS, run

from espst.audio.recordings import read_file

CHANGED, TOLERANCE = 0.05, 0.3  # a share of the lines, and seconds

PRAAT_SCRIPT = """
list = Read Strings from raw text file: "list"
count = Get number of strings
for number to count
    selectObject: list
    path$ = Get string: number
    sound = Read from file: path$
    grid = To TextGrid (silences): 100, 0, -25, 0.1, 0.1, "", "speech"
    table = Down to Table: "no", 3, "no", "no"
    first = Get minimum: "tmin"
    last = Get maximum: "tmax"
    appendInfoLine: first, " ", last
    removeObject: sound, grid, table
endfor
"""  # with its default settings


def praat_times(paths: list[Path]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "list").write_text("".join(f"{path.absolute()}\n" for path in paths))
        (script := Path(folder, "speech.praat")).write_text(PRAAT_SCRIPT)
        return np.loadtxt(subprocess.check_output(["praat", "--run", script]).splitlines())


def hmm_times(corpus: Path, path: Path) -> tuple[float, float]:
    folder = corpus / "forced_alignments_supervised_spkr/align-kit-old" / path.parent.name
    rows = map(str.split, (folder / f"{path.stem}.txt").read_text("utf8").splitlines())
    times = [float(time) for row in rows if row[0] != "SIL" for time in row[1:]]
    return min(times), max(times)


def reference_times(corpus: Path, paths: list[Path]) -> np.ndarray:
    """Return the start and end of the speech (utterances, references, 2)."""
    return np.stack([praat_times(paths), [hmm_times(corpus, path) for path in paths]], axis=1)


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
        audio, output = write_wav(Path(folder, "talk.wav"), samples), Path(folder, "talk.json")
        took = run(*PRODUCTS["espst"], "align", "--model", model, audio, text, "-o", output)
        (result,) = json.loads(output.read_bytes())
    print(
        f"{result['duration'] / 60:.0f} min took {took.seconds:.0f} s and {took.gigabytes:.2f} GB"
    )
    return result["lines"]


def report(found: list[Any], indices: np.ndarray, truth: np.ndarray) -> None:
    is_true = indices >= 0
    times = np.array([(own["start"], own["end"]) for own in found], float)[is_true]
    truth = truth[indices[is_true]]
    near = np.abs(times[:, None] - truth) <= TOLERANCE
    print(f"of {near[:, 0].size} starts and ends, these are within {TOLERANCE} s:")
    print(f"  of Praat's: {near[:, 0].mean():.1%}; of the HMM's: {near[:, 1].mean():.1%}")
    print(f"  the HMM's, of Praat's: {(np.abs(np.diff(truth, axis=1)) <= TOLERANCE).mean():.1%}")
    print(f"sentences with both near Praat's: {near[:, 0].all(axis=1).mean():.1%}")
    lost = np.array([own["start"] is None for own in found])
    print(f"not found: {lost[~is_true].sum()} foreign lines, and {lost[is_true].sum()} true ones")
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
