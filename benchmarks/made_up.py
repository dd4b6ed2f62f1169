"""Random data of MuST-C's shape. The work of a step does not depend on what was said."""

from pathlib import Path
from typing import Any

import numpy as np

from espst.base.writing import write_json
from espst.kaldi.matrices import open_archive
from espst.text.dictionary import Dictionary

DICTIONARY = Dictionary.from_units(f"\u2581w{index:04}" for index in range(7997))
WIDTH = 83
FRAMES_PER_TOKEN = 24


def write_set(path: Path, count: int, frames: range, outputs: int) -> None:
    """Write a data.json and its archive."""
    rng, archive, utts = np.random.default_rng(0), path.with_suffix(".ark").absolute(), {}
    with open_archive(archive, "mat", compress=True) as store:
        for index, length in enumerate(rng.choice(frames, count).tolist()):
            key = f"utterance_{index:020}"
            feat = f"{archive}:{store(key, rng.normal(size=(length, WIDTH)))}"
            tokens = length // FRAMES_PER_TOKEN + 1
            utts[key] = {
                "input": [{"feat": feat, "name": "input1", "shape": [length, WIDTH]}],
                "output": [_text(number, tokens, rng) for number in range(1, outputs + 1)],
                "utt2spk": f"talk{index // 100}",
            }
    write_json(path, {"utts": utts})


def _text(number: int, length: int, rng: np.random.Generator) -> dict[str, Any]:
    ids = rng.integers(2, DICTIONARY.end, length).tolist()
    return {
        "name": f"target{number}",
        "shape": [length, len(DICTIONARY)],
        "text": DICTIONARY.text(ids),
        "token": " ".join(DICTIONARY.decode(ids)),
        "tokenid": " ".join(map(str, ids)),
    }
