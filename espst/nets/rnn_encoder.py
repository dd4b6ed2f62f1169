"""ESPnet1's recurrent encoders: every `etype`, with its parameter names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask


@dataclass(frozen=True, kw_only=True)
class RnnEncoderShape:
    """`etype` is [vgg][b]lstm|gru[p]: VGG front end, bidirectional, a projection per layer.

    `strides` has one for the input and then one for each layer.
    """

    etype: str
    layers: int
    units: int
    width: int
    dropout: float
    strides: Sequence[int]

    @property
    def bidirectional(self) -> bool:
        return self.etype.removeprefix("vgg").startswith("b")

    @property
    def outputs(self) -> int:
        return self.units * (1 + self.bidirectional)

    def rnn(self, inputs: int, layers: int) -> nn.RNNBase:
        kind: Any = nn.LSTM if "lstm" in self.etype else nn.GRU
        dropout = self.dropout if layers > 1 else 0.0
        rnn: nn.RNNBase = kind(
            inputs,
            self.units,
            layers,
            batch_first=True,
            dropout=dropout,
            bidirectional=self.bidirectional,
        )
        return rnn


def _recur(rnn: nn.Module, x: Tensor, lengths: Tensor) -> Tensor:
    """Sort on the host, since PyTorch's own sorting waits twice for the device."""
    lengths, order = lengths.sort(descending=True)
    order, back = torch.stack([order, order.argsort()]).to(x.device, non_blocking=True)
    packed = pack_padded_sequence(x.index_select(0, order), lengths, batch_first=True)
    return pad_packed_sequence(rnn(packed)[0], batch_first=True)[0].index_select(0, back)


def _halved(lengths: Tensor) -> Tensor:
    return (lengths + 1) // 2


class Vgg(nn.Module):
    """Two blocks, each of two 3x3 convolutions and a pooling that halves time and frequency."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.conv1_1 = nn.Conv2d(1, 64, 3, padding=1)
        self.conv1_2 = nn.Conv2d(64, 64, 3, padding=1)
        self.conv2_1 = nn.Conv2d(64, 128, 3, padding=1)
        self.conv2_2 = nn.Conv2d(128, 128, 3, padding=1)
        self.width = 128 * int(self.output_lengths(torch.tensor(features)))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Map features (batch, frames, dims) to (batch, frames / 4, width)."""
        image = x.unsqueeze(3).permute(0, 3, 1, 2)
        for block in ((self.conv1_1, self.conv1_2), (self.conv2_1, self.conv2_2)):
            # Zero the padding, so that each utterance gives the same result as it would alone.
            padding = ~length_mask(lengths, image.shape[2], x.device)[:, None, :, None]
            for conv in block:
                image = conv(image).masked_fill_(padding, 0).relu_()
            image, lengths = F.max_pool2d(image, 2, ceil_mode=True), _halved(lengths)
        return image.transpose(1, 2).flatten(2)

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return _halved(_halved(lengths))


class PlainStack(nn.Module):
    """Recurrent layers with one projection at the top."""

    def __init__(self, inputs: int, shape: RnnEncoderShape) -> None:
        super().__init__()
        self.nbrnn = shape.rnn(inputs, shape.layers)
        self.l_last = nn.Linear(shape.outputs, shape.width)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return torch.tanh(self.l_last(_recur(self.nbrnn, x, lengths)))

    @staticmethod
    def output_lengths(lengths: Tensor) -> Tensor:
        return lengths


class ProjectedStack(nn.Module):
    """Recurrent layers, each followed by optional subsampling and a projection."""

    def __init__(self, inputs: int, shape: RnnEncoderShape) -> None:
        super().__init__()
        self._stem = "birnn" if shape.bidirectional else "rnn"
        self._strides = shape.strides[1:]
        self.dropout = nn.Dropout(shape.dropout)
        for index in range(shape.layers):
            self.add_module(f"{self._stem}{index}", shape.rnn(shape.width if index else inputs, 1))
            self.add_module(f"bt{index}", nn.Linear(shape.outputs, shape.width))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        for index, stride in enumerate(self._strides):
            x = torch.tanh(self.dropout(x)) if index else x
            x = _recur(self.get_submodule(f"{self._stem}{index}"), x, lengths)[:, ::stride]
            x, lengths = self.get_submodule(f"bt{index}")(x), self._kept(lengths, stride)
        return x

    @staticmethod
    def _kept(lengths: Tensor, stride: int) -> Tensor:
        """Return ESPnet1's subsampled lengths, which may omit the last frame if stride > 2."""
        return ((lengths + 1) // stride).clamp(min=1) if stride > 1 else lengths

    def output_lengths(self, lengths: Tensor) -> Tensor:
        for stride in self._strides:
            lengths = self._kept(lengths, stride)
        return lengths


class RnnEncoder(nn.Module):
    min_frames = 1

    def __init__(self, features: int, shape: RnnEncoderShape) -> None:
        super().__init__()
        self._stride = shape.strides[0]
        front = [Vgg(features)] if shape.etype.startswith("vgg") else []
        stack = ProjectedStack if shape.etype.endswith("p") else PlainStack
        self._stages = [*front, stack(front[0].width if front else features, shape)]
        self.enc = nn.ModuleList(self._stages)

    def forward(self, inputs: Tensor, lengths: Tensor) -> EncoderOutput:
        """Encode (batch, frames, dims)."""
        x, lengths = inputs[:, :: self._stride], self._strided(lengths)
        for stage in self._stages:
            x, lengths = stage(x, lengths), stage.output_lengths(lengths)
        return EncoderOutput(x, lengths)

    def _strided(self, lengths: Tensor) -> Tensor:
        return (lengths + self._stride - 1) // self._stride

    def output_lengths(self, lengths: Tensor) -> Tensor:
        lengths = self._strided(lengths)
        for stage in self._stages:
            lengths = stage.output_lengths(lengths)
        return lengths


@dataclass(frozen=True)
class RnnTextEncoder:
    """An embedding and an encoder. Not a module, as ESPnet1 stores both at the top level."""

    table: nn.Embedding
    dropout: nn.Dropout
    encoder: RnnEncoder
    min_frames: int = 1

    def __call__(self, inputs: Tensor, lengths: Tensor) -> EncoderOutput:
        encoded: EncoderOutput = self.encoder(self.dropout(self.table(inputs)), lengths)
        return encoded

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.encoder.output_lengths(lengths)
