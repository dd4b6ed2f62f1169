"""Compare espst's beam search with CTranslate2's, on one decoder of MuST-C's size.

CTranslate2 has no such speech encoder, so both are given the same encoder states, and neither the
encoder nor start-up is timed. Its Whisper model runs our decoder, behind an encoder that is unused.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from made_up import DICTIONARY
from measuring import (
    CHECKOUT,
    CTRANSLATE2,
    import_ctranslate2,
    matmul_rate,
    operations,
    print_heading,
    print_row,
    ratio,
    run,
)
from torch import Tensor, nn

from espst.base.system import prepare_process, reuse_freed_memory
from espst.devices.threads import thread_map
from espst.nets.encoder_output import EncoderOutput
from espst.nets.int8 import quantise
from espst.nets.packed_linear import pack_weights
from espst.nets.positions import sinusoids
from espst.nets.transformer import Decoder, StackShape
from espst.search.beam import beam_search
from espst.search.options import LengthRatios, SearchOptions

SHAPE = StackShape(layers=6, width=256, heads=4, hidden=2048, dropout=0, attention_dropout=0)
FRAMES, TOKENS, BEAM = 150, 25, 10  # for 6 s of speech
UTTERANCES, BATCH = 128, 32  # espst's own batch at this beam


def decoder() -> Decoder:
    """Its weights are random, so no hypothesis ends early."""
    torch.manual_seed(0)
    return Decoder(len(DICTIONARY), SHAPE).eval().requires_grad_(False)


def _copy(spec: Any, *layers: Any) -> None:
    """Several linear layers become one."""
    names = ("gamma", "beta") if isinstance(layers[0], nn.LayerNorm) else ("weight", "bias")
    for theirs, ours in zip(names, ("weight", "bias"), strict=True):
        setattr(spec, theirs, torch.cat([getattr(own, ours) for own in layers]).detach().numpy())


def _copy_layer(spec: Any, layer: Any) -> None:
    own, source, forward = layer.self_attn, layer.src_attn, layer.feed_forward
    _copy(spec.self_attention.layer_norm, layer.norm1)
    _copy(spec.self_attention.linear[0], own.linear_q, own.linear_k, own.linear_v)
    _copy(spec.self_attention.linear[1], own.linear_out)
    if hasattr(spec, "attention"):
        _copy(spec.attention.layer_norm, layer.norm2)
        _copy(spec.attention.linear[0], source.linear_q)
        _copy(spec.attention.linear[1], source.linear_k, source.linear_v)
        _copy(spec.attention.linear[2], source.linear_out)
    _copy(spec.ffn.layer_norm, layer.norm3)
    _copy(spec.ffn.linear_0, forward.w_1)
    _copy(spec.ffn.linear_1, forward.w_2)


def convert(ours: Decoder, folder: Path) -> None:
    specs, width = import_ctranslate2().specs, SHAPE.width
    spec = specs.WhisperSpec(1, SHAPE.heads, SHAPE.layers, SHAPE.heads)
    spec.decoder = specs.TransformerDecoderSpec(SHAPE.layers, SHAPE.heads)
    spec.decoder.embeddings.weight = ours.table.weight.numpy()
    _copy(spec.decoder.projection, ours.output_layer)
    _copy(spec.encoder.conv1, nn.Conv1d(80, width, 3))
    _copy(spec.encoder.conv2, nn.Conv1d(width, width, 3))
    for stack in (spec.encoder, spec.decoder):
        stack.position_encodings.encodings = sinusoids(torch.arange(FRAMES), width).numpy()
        _copy(stack.layer_norm, ours.after_norm)
        for theirs, own in zip(stack.layer, ours.layers(), strict=False):
            _copy_layer(theirs, own)
    # Whisper's other special tokens are unknown, so they all become the end symbol, as ours starts.
    spec.register_vocabulary([*DICTIONARY.tokens[:-1], "<|endoftext|>"])
    spec.config.add_attribute("layer_norm_epsilon", ours.after_norm.eps)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def search(model: Decoder, states: Tensor) -> list[list[int]]:
    options = SearchOptions(beam_size=BEAM, lengths=LengthRatios(maxlenratio=-TOKENS))
    lengths = torch.full((len(states),), FRAMES)
    with torch.inference_mode():
        scorer = model.scorer(EncoderOutput(states, lengths))
        start = torch.full_like(lengths, DICTIONARY.end, device=states.device)
        nbests = beam_search(scorer, lengths, DICTIONARY.end, options, start=start)
    return [own[0].tokens[:-1] for own in nbests]


def espst_run(compute_type: str, states: Tensor) -> tuple[float, list[list[int]]]:
    (quantise if compute_type == "int8" else pack_weights)(model := decoder().to(states.device))
    search(model, states[:1])
    batches, started = states.split(BATCH), time.perf_counter()
    found = thread_map(lambda n: search(model, batches[n]), range(len(batches)), states.device)
    ids = [own for _, batch in sorted(found) for own in batch]
    return time.perf_counter() - started, ids


def ctranslate2_run(compute_type: str, folder: Path, device: str) -> tuple[float, list[list[int]]]:
    program = CTRANSLATE2 / "bin/python", CHECKOUT / "references/ctranslate2_search.py"
    seconds, ids = json.loads(run(*program, folder, device, compute_type, BEAM, TOKENS).printed)
    return seconds, ids


def compare(folder: Path, repeats: int, device: str) -> None:
    convert(decoder(), folder)
    np.save(folder / "states.npy", states := torch.randn(UTTERANCES, FRAMES, SHAPE.width))
    least = operations(lambda: search(decoder(), states[:1])) * UTTERANCES / matmul_rate()
    exact, same = search(decoder(), states[:BATCH]), "Same hypothesis: CTranslate2"
    print_heading("Search", "CTranslate2", "espst", "Speed-up", same, "espst", "Of matmul rate")
    for kind in ("float32", "int8") if device == "cpu" else ("float32",):
        rounds = [
            (ctranslate2_run(kind, folder, device), espst_run(kind, states.to(device)))
            for _ in range(repeats)
        ]
        seconds = [[took for took, _ in own] for own in zip(*rounds, strict=True)]
        agreeing = [f"{sum(map(list.__eq__, ids, exact))} of {BATCH}" for _, ids in rounds[0]]
        share = f"{least / median(seconds[1]):.0%}" if (kind, device) == ("float32", "cpu") else ""
        print_row(
            kind, *(f"{median(own):.2f} s" for own in seconds), ratio(*seconds), *agreeing, share
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_args()
    prepare_process()
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), arguments.repeats, arguments.device)


if __name__ == "__main__":
    main()
