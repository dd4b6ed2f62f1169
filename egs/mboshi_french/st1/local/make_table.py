#!/usr/bin/env python3
"""Write some minutes of Mboshi as a table for `espst new`, and the other sentences as text.

A smaller table is a part of every larger one. The test set is `dev`, or for tuning some further
sentences of `train`.
"""

import argparse
import csv
import hashlib
from pathlib import Path

import soundfile

from espst.text.moses import detokenise

TUNING_SENTENCES = 300


def texts(sound: Path) -> list[str]:
    read = (sound.with_suffix(f".{own}.cleaned").read_text("utf-8") for own in ("mb", "fr"))
    return [detokenise(" ".join(text.split()), "fr") for text in read]


def write(path: Path, rows: list[list[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("minutes", type=float)
    parser.add_argument("folder", type=Path, help="for speech.tsv and text.tsv")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    sets = options.corpus.absolute() / "full_corpus_newsplit"
    rest = sorted(sets.glob("train/*.wav"), key=lambda p: hashlib.sha256(p.name.encode()).digest())
    test = sorted(sets.glob("dev/*.wav"))
    if not (rest and test):
        parser.error(f"{sets} holds no train and dev; give the corpus's top folder")
    if options.tuning:
        rest, test = rest[:-TUNING_SENTENCES], rest[-TUNING_SENTENCES:]
        known = {texts(sound)[0] for sound in rest}
        test = [sound for sound in test if texts(sound)[0] not in known]
    train, seconds = [], 0.0
    while rest and seconds < 60 * options.minutes:
        train.append(rest.pop(0))
        seconds += soundfile.info(train[-1]).duration
    rows = [
        [sound, *texts(sound), sound.name.partition("_")[0], split]
        for split, sounds in (("train", train), ("test", test))
        for sound in sounds
    ]
    options.folder.mkdir(parents=True, exist_ok=True)
    headings = ["audio", "transcript", "translation", "speaker", "split"]
    write(options.folder / "speech.tsv", [headings, *rows])
    write(options.folder / "text.tsv", [headings[1:3], *map(texts, rest)])


if __name__ == "__main__":
    main()
