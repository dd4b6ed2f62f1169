"""Write the task's data directories into the folder given. RESULTS.md describes the task."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import kaldiio
import numpy as np
from numpy.typing import NDArray

SEED = 0
SYMBOLS, CODES, SUCCESSORS = 120, 60, 8
SHORTEST, LONGEST = 6, 14  # symbols in a sentence
QUICKEST, SLOWEST = 2, 4  # frames of a symbol
NOISE = 0.2  # its standard deviation; a frame's own code is 1
SIZES = {"train": 200, "valid": 200, "test": 1000, "unpaired": 10_000, "text": 10_000}
FIRST_SYMBOL = 0x2801  # Braille patterns, since scoring would fold the case of letters

Sentence = tuple[int, ...]


def sentences(rng: np.random.Generator) -> Iterator[Sentence]:
    """Walk a Markov chain, in which the r-th successor is as likely as 1/r. None comes twice."""
    others = (np.delete(np.arange(SYMBOLS), symbol) for symbol in range(SYMBOLS))
    successors = np.array([rng.choice(own, SUCCESSORS, replace=False) for own in others])
    weights = 1 / np.arange(1, SUCCESSORS + 1)
    seen: set[Sentence] = set()
    while True:
        walk = [int(rng.integers(SYMBOLS))]
        for rank in rng.choice(
            SUCCESSORS, rng.integers(SHORTEST - 1, LONGEST), p=weights / weights.sum()
        ):
            walk.append(int(successors[walk[-1], rank]))
        if (sentence := tuple(walk)) not in seen:
            seen.add(sentence)
            yield sentence


def frames(sentence: Sentence, rng: np.random.Generator) -> NDArray[np.float32]:
    codes = np.repeat(
        np.array(sentence) % CODES, rng.integers(QUICKEST, SLOWEST + 1, len(sentence))
    )
    return (np.eye(CODES)[codes] + rng.normal(0, NOISE, (len(codes), CODES))).astype(np.float32)


def write_text(path: Path, own: dict[str, Sentence]) -> None:
    lines = (f"{key} {''.join(chr(FIRST_SYMBOL + s) for s in own[key])}\n" for key in own)
    path.write_text("".join(lines), encoding="utf-8")


def write_speech(folder: Path, own: dict[str, Sentence], rng: np.random.Generator) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    features = {key: frames(sentence, rng) for key, sentence in own.items()}
    kaldiio.save_ark(str(folder / "feats.ark"), features, scp=str(folder / "feats.scp"))
    (folder / "utt2spk").write_text("".join(f"{key} {folder.name}\n" for key in own))


def main(data: Path) -> None:
    rng = np.random.default_rng(SEED)
    source = sentences(rng)
    for name, size in SIZES.items():
        own = {
            f"{name}-{index:05}": sentence for index, sentence in enumerate(islice(source, size))
        }
        if name != "text":
            write_speech(data / name, own, rng)
        if name != "unpaired":
            write_text(data / ("unpaired.txt" if name == "text" else f"{name}/text.tc.cipher"), own)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
