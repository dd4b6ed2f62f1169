"""Time CTranslate2's beam search, with the Python of its own venv.

usage: ctranslate2_search.py FOLDER DEVICE COMPUTE_TYPE BEAM TOKENS

FOLDER has the model, and encoder states in states.npy. The output is a line of JSON, with the
seconds of its fastest setting and that setting's best token ids.
"""

import json
import os
import sys
import time
from pathlib import Path

import ctranslate2
import numpy as np

BATCH_SIZES = (8, 32)


def search(model, batches, end, **options):
    pending = [
        own
        for batch in batches
        for own in model.generate(
            ctranslate2.StorageView.from_array(batch), [[end]] * len(batch), **options
        )
    ]
    return [own.result().sequences_ids[0] for own in pending]


def main() -> None:
    folder, device, compute_type, beam, tokens = sys.argv[1:]
    states, cores = np.load(Path(folder, "states.npy")), len(os.sched_getaffinity(0))
    end = len(json.loads(Path(folder, "vocabulary.json").read_text())) - 1
    # It keeps half of max_length for a prompt.
    options = {"beam_size": int(beam), "max_length": 2 * int(tokens), "asynchronous": True}
    options |= {"suppress_blank": False, "suppress_tokens": []}
    found = []
    for workers, size in [(cores, size) for size in BATCH_SIZES] + [(1, BATCH_SIZES[-1])]:
        threads = {"inter_threads": workers, "intra_threads": cores // workers}
        model = ctranslate2.models.Whisper(folder, device, compute_type=compute_type, **threads)
        search(model, [states[:1]] * workers, end, **options)
        started = time.perf_counter()
        ids = search(model, np.split(states, range(size, len(states), size)), end, **options)
        found.append((time.perf_counter() - started, ids))
    print(json.dumps(min(found)))


if __name__ == "__main__":
    main()
