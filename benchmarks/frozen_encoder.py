"""Time a frozen w2v-BERT 2.0 against transformers' own forward pass, on the same layers.

python frozen_encoder.py CORPUS
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from joined_speech import mboshi_recordings
from measuring import print_heading, print_row

from espst.audio.extractors import Excerpt
from espst.audio.recordings import read_file
from espst.base.system import reuse_freed_memory
from espst.devices.selection import CPU
from espst.pretrained.features import FrozenEncoder
from espst.recipe.pretrained_start import ENCODER, LAYER

Encode = Callable[[Sequence[Excerpt]], object]


def theirs() -> Encode:
    """One utterance at a time, so that it has no padding either."""
    model = transformers.AutoModel.from_pretrained(ENCODER, num_hidden_layers=LAYER).eval()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(ENCODER)
    return lambda excerpts: [
        model(**extractor(own.samples / 32768, sampling_rate=own.rate, return_tensors="pt"))
        for own in excerpts
    ]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    paths = mboshi_recordings(parser.parse_args().corpus, "train")[::400]
    excerpts = [Excerpt(*read_file(path), np.random.default_rng(0)) for path in paths]
    reuse_freed_memory()
    encoders = {"transformers, float32": theirs()}
    for name, quantize in (("espst, float32", False), ("espst, int8", True)):
        encoders[name] = FrozenEncoder.fetch(ENCODER, str(LAYER)).prepared(CPU, quantize).batch
    for encode in encoders.values():
        encode(excerpts[:1])
    took = dict.fromkeys(encoders, 0.0)
    for start in range(0, len(excerpts), 3):
        for name, encode in encoders.items():
            started = time.perf_counter()
            encode(excerpts[start : start + 3])
            took[name] += time.perf_counter() - started
    seconds = sum(len(own.samples) / own.rate for own in excerpts)
    print_heading(f"{seconds:.0f} s of speech", "Real-time factor", "Speed-up")
    for name, own in took.items():
        print_row(name, f"{own / seconds:.3f}", f"{next(iter(took.values())) / own:.2f}x")


if __name__ == "__main__":
    main()
