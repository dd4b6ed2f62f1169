"""Compare translating a test set as one recording with the recipe's decoding of its utterances.

In a recipe that has been run:  python long_recordings.py exp/model.espst data/SET DECODING_FOLDER
"""

import argparse
import json
import math
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from joined_speech import joined, write_wav
from sacrebleu import corpus_bleu

from espst.audio.recordings import read_source
from espst.audio.sound import Samples
from espst.kaldi.datadir import DataDir
from espst.report.scored import ScoredDecoding


def translate(model: Path, samples: Samples) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        write_wav(Path(file.name), samples)
        command = ["espst", "translate", "--model", str(model), "--format", "json", file.name]
        return json.loads(subprocess.check_output(command))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "decoding"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=60, help="repeat the set to last so long")
    arguments = parser.parse_args()
    data = DataDir.read(arguments.data)
    parts = (segment for _, segment in sorted(data.segments().items()))
    samples, (_, *ends) = joined(
        read_source(data.table("wav.scp")[s.recording]).cut(s) for s in parts
    )
    copies, started = max(math.ceil(arguments.minutes * 60 / ends[-1]), 1), time.monotonic()
    result = translate(arguments.model, np.tile(samples, copies))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    took = time.monotonic() - started
    print(f"{result['duration'] / 60:.0f} min of audio took {took:.0f} s and {peak:.2f} GB")

    scored = ScoredDecoding.read(arguments.decoding)
    texts: list[list[str]] = [[] for _ in range(len(ends) + 1)]  # the last is for the repeats
    for segment in result["segments"]:
        texts[np.searchsorted(ends, (segment["start"] + segment["end"]) / 2)].append(
            segment["text"]
        )
    hypotheses = [" ".join(own) for own in texts[:-1]]
    bleu = corpus_bleu(hypotheses, [scored.references], lowercase=not scored.cased).score
    whole = sum(len(own) == 1 for own in texts[:-1])
    print(f"{whole} of {len(ends)} utterances became one segment each")
    print(f"BLEU {scored.figures['BLEU'].value:.2f} apart, and {bleu:.2f} joined")


if __name__ == "__main__":
    main()
