"""Run Whisper's encoder on a batch. Without its padding to 30 s, the cost follows the audio's."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.nets.masks import length_mask
from espst.pretrained.loading import import_transformers, log_mel
from espst.pretrained.wav2vec import Choice, additive_mask

WINDOW = 3000  # frames of 10 ms


@functools.cache
def _extractor(bins: int) -> Any:
    return import_transformers().WhisperFeatureExtractor(bins)


def encode(model: Any, sounds: Sequence[Tensor], padded: bool, choose: Choice) -> list[Tensor]:
    """Map each utterance's samples (time,) to (frames, width). A long one has several windows."""
    extractor = _extractor(model.conv1.in_channels)
    if padded:
        sounds = [F.pad(own, (0, max(extractor.n_samples - len(own), 0))) for own in sounds]
    mels = (log_mel(extractor, own, padding="longest", truncation=False).T for own in sounds)
    windows = [mel.split(WINDOW) for mel in mels]
    joined = [*itertools.chain(*windows)]
    lengths = torch.tensor([len(own) for own in joined])
    states = choose(_layer_outputs(model, pad_sequence(joined, batch_first=True), lengths))
    parts = (own[: (length + 1) // 2] for own, length in zip(states, lengths.tolist(), strict=True))
    return [torch.cat([next(parts) for _ in own]) for own in windows]


def _layer_outputs(model: Any, mels: Tensor, lengths: Tensor) -> Iterator[Tensor]:
    x = F.gelu(model.conv1(mels.mT)) * length_mask(lengths, mels.shape[1], mels.device)[:, None]
    x = F.gelu(model.conv2(x)).mT
    x = x + model.embed_positions.weight[: x.shape[1]]
    mask = additive_mask((lengths + 1) // 2, x)
    for layer in model.layers:
        yield model.layer_norm(x := layer(x, mask))
