"""Run Whisper's encoder on a batch, at a cost that follows the audio's length.

Whisper was trained on sound that is padded to 30 s, and makes errors without that padding. But its
frames are all much alike, so most are averaged in groups, and attention counts a group as often as
it has frames. That is token merging (Bolya et al., 2023), and it hardly changes the result.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask
from espst.pretrained.loading import import_transformers, log_mel
from espst.pretrained.wav2vec import Choice, additive_mask

WINDOW = 3000  # frames of 10 ms
GROUP = 5  # frames of 20 ms
_MARGIN = 50  # such frames after the sound, which stay apart


@functools.cache
def _extractor(bins: int) -> Any:
    return import_transformers().WhisperFeatureExtractor(bins)


def _mels(model: Any, sounds: Sequence[Tensor]) -> list[Tensor]:
    extractor = _extractor(model.conv1.in_channels)
    return [log_mel(extractor, own, padding="longest", truncation=False).T for own in sounds]


def encode(model: Any, sounds: Sequence[Tensor], choose: Choice) -> list[Tensor]:
    """Map each utterance's samples (time,) to (frames, width). A long one has several windows."""
    windows = [mel.split(WINDOW) for mel in _mels(model, sounds)]
    joined = [*itertools.chain(*windows)]
    lengths = torch.tensor([len(own) for own in joined])
    x = _embedded(model, pad_sequence(joined, batch_first=True), lengths)
    states = choose(_layer_outputs(model, x, additive_mask((lengths + 1) // 2, x)))
    parts = (own[: (length + 1) // 2] for own, length in zip(states, lengths.tolist(), strict=True))
    return [torch.cat([next(parts) for _ in own]) for own in windows]


def group_counts(frames: Tensor) -> Tensor:
    """Return the groups in the padding of sounds that have these frames of 10 ms."""
    return (WINDOW // 2 - (frames + 1) // 2 - _MARGIN).clamp(min=0) // GROUP


def encode_padded(model: Any, sounds: Sequence[Tensor], groups: Tensor) -> EncoderOutput:
    """Encode samples (time,) of at most 30 s, whose padding has that many `groups` (batch,)."""
    size = _extractor(model.conv1.in_channels).n_samples
    mels = torch.stack(_mels(model, [F.pad(own, (0, size - len(own))) for own in sounds]))
    whole, rows = _embedded(model, mels, torch.full_like(groups, WINDOW)), []
    for own, count in zip(whole, groups.tolist(), strict=True):
        apart, alike = own.split([len(own) - GROUP * count, GROUP * count])
        rows.append(torch.cat([apart, alike.unflatten(0, (count, GROUP)).mean(dim=1)]))
    x, lengths = pad_sequence(rows, batch_first=True), WINDOW // 2 - (GROUP - 1) * groups
    weights = torch.where(length_mask(lengths - groups, x.shape[1], x.device), 1.0, GROUP)
    encoded = EncoderOutput(x, lengths, weights=weights.to(x.dtype))
    mask = encoded.mask
    for layer in model.layers:
        x = layer(x, mask)
    return encoded._replace(states=model.layer_norm(x))


def _embedded(model: Any, mels: Tensor, lengths: Tensor) -> Tensor:
    """Map (batch, frames, bins) to (batch, frames / 2, width)."""
    x = F.gelu(model.conv1(mels.mT)) * length_mask(lengths, mels.shape[1], mels.device)[:, None]
    x = F.gelu(model.conv2(x)).mT
    embedded: Tensor = x + model.embed_positions.weight[: x.shape[1]]
    return embedded.contiguous()


def _layer_outputs(model: Any, x: Tensor, mask: Tensor | None) -> Iterator[Tensor]:
    for layer in model.layers:
        yield model.layer_norm(x := layer(x, mask))
