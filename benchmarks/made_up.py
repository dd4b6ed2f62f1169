"""Random data of MuST-C's shape. The work of a step does not depend on what was said."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from espst.base.writing import open_whole
from espst.data.data_json import write_utts
from espst.kaldi.matrices import open_archive
from espst.text.dictionary import Dictionary

DICTIONARY = Dictionary.from_units(f"\u2581w{index:04}" for index in range(7997))
WIDTH = 83
FRAMES_PER_TOKEN = 24


def write_set(path: Path, count: int, frames: range, outputs: int, distinct: int = 0) -> None:
    """Write a data.json and its archive. Beyond `distinct` utterances, features are reused."""
    rng, archive = np.random.default_rng(0), path.with_suffix(".ark").absolute()
    inputs = []
    with open_archive(archive, "mat", compress=True) as store:
        for index, length in enumerate(rng.choice(frames, distinct or count).tolist()):
            offset = store(str(index), rng.normal(size=(length, WIDTH)))
            inputs.append(
                {"feat": f"{archive}:{offset}", "name": "input1", "shape": [length, WIDTH]}
            )

    def entries() -> Iterator[tuple[str, Any]]:
        for index in range(count):
            speech = inputs[index % len(inputs)]
            length = speech["shape"][0] // FRAMES_PER_TOKEN + 1
            texts = [_text(number, length, rng) for number in range(1, outputs + 1)]
            entry = {"input": [speech], "output": texts, "utt2spk": f"talk{index // 100}"}
            yield f"utterance_{index:020}", entry

    with open_whole(path) as file:
        write_utts(file, entries(), {})


def _text(number: int, length: int, rng: np.random.Generator) -> dict[str, Any]:
    ids = rng.integers(2, DICTIONARY.end, length).tolist()
    return {
        "name": f"target{number}",
        "shape": [length, len(DICTIONARY)],
        "text": DICTIONARY.text(ids),
        "token": " ".join(DICTIONARY.decode(ids)),
        "tokenid": " ".join(map(str, ids)),
    }
