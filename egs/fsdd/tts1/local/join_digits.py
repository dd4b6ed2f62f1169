"""Join one speaker's recorded digits into strings, as the data directories train, valid and test.

usage: join_digits.py CORPUS DATA USES

Takes 0 to 4 are the corpus's own test set, and 5 to 7 are for validation. Each of those is used
once. No string that they make comes within a training string.
"""

import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

SEED = 1
RATE = 8000
WORDS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"
TAKES = {"test": range(5), "valid": range(5, 8), "train": range(8, 10_000)}
HELD_OUT_LENGTH, TRAINING_LENGTHS = 5, range(1, 8)
PAUSE = 0.08  # seconds around each digit
LOUDNESS = 0.1  # root mean square of a digit's loudest frame; the takes differ by 30 dB
FRAME, QUIET = 160, 0.01  # samples; and the share of that loudness below which an end is cut off
HISS = 1e-4  # fills the pauses, since exact silence is unlike any recording


class Take(NamedTuple):
    digit: str
    number: int
    samples: NDArray[np.float64]


def levelled(path: Path) -> NDArray[np.float64]:
    try:
        samples, rate = soundfile.read(path)
    except soundfile.SoundFileError:
        sys.exit(f"{path}: is damaged; get the corpus again")
    if rate != RATE or samples.ndim != 1 or not samples.any():
        sys.exit(f"{path}: is silent, or not mono at {RATE} Hz; get the corpus again")
    frames = np.pad(samples - samples.mean(), (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    loudness = frames.std(axis=1)
    first, last = np.flatnonzero(loudness >= QUIET * loudness.max())[[0, -1]]
    return frames[first : last + 1].flatten() * LOUDNESS / loudness.max()


def read_takes(corpus: Path) -> dict[str, list[Take]]:
    takes = defaultdict(list)
    for path in sorted(corpus.glob("recordings/*.wav")):
        if name := re.fullmatch(r"(\d)_([a-z]+)_(\d+)", path.stem):
            takes[name[2]].append(Take(name[1], int(name[3]), levelled(path)))
    if not takes:
        sys.exit(f"{corpus}: has no recordings/DIGIT_SPEAKER_N.wav; give the corpus's folder")
    return takes


def strings(takes: list[Take], training: bool, rng: np.random.Generator) -> Iterator[list[Take]]:
    left = [takes[index] for index in rng.permutation(len(takes))]
    while left:
        length = rng.choice(TRAINING_LENGTHS) if training else HELD_OUT_LENGTH
        yield left[:length]
        left = left[length:]


def digits_of(string: list[Take]) -> str:
    return "".join(take.digit for take in string)


def write_set(folder: Path, spoken: list[tuple[str, list[Take]]], rng: np.random.Generator) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "wav").mkdir(parents=True)
    pause, tables = np.zeros(round(PAUSE * RATE)), defaultdict(list)
    for number, (speaker, string) in enumerate(spoken):
        key = f"{speaker}-{number:05}-{digits_of(string)}"
        samples = np.concatenate([pause, *(x for take in string for x in (take.samples, pause))])
        samples += rng.normal(0, HISS, len(samples))
        soundfile.write(wav := folder / f"wav/{key}.wav", samples.clip(-1, 1), RATE)
        text = " ".join(WORDS[int(take.digit)] for take in string)
        for name, value in {"wav.scp": wav, "utt2spk": speaker, "text.lc.en": text}.items():
            tables[name].append(f"{key} {value}\n")
    for name, lines in tables.items():
        (folder / name).write_text("".join(sorted(lines)))


def main(corpus: Path, data: Path, uses: int) -> None:
    rng, takes = np.random.default_rng(SEED), read_takes(corpus)
    held_out: set[str] = set()
    for name, numbers in TAKES.items():
        training = name == "train"
        spoken = [
            (speaker, string)
            for speaker, own in takes.items()
            for _ in range(uses if training else 1)
            for string in strings([take for take in own if take.number in numbers], training, rng)
            if not any(other in digits_of(string) for other in held_out)
        ]
        held_out |= {digits_of(string) for _, string in spoken}
        write_set(data / name, spoken, rng)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
