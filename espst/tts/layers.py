"""Layers that several synthesisers use. Sequences are (batch, time, width).

Convolutions are followed by layer normalisation where the papers have batch normalisation, so that
no utterance depends on its batch.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.nets.dropout import Dropout
from espst.nets.embedding import NoInput
from espst.nets.encoder import Encoder
from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask
from espst.nets.positions import ScaledPositionalEncoding
from espst.nets.transformer import StackShape
from espst.tts.model import TextInput
from espst.tts.options import CorpusInfo, TtsOptions
from espst.tts.transforms import centred


def time_mask(lengths: Tensor, x: Tensor) -> Tensor:
    """Return (batch, time, 1), true within the lengths."""
    return length_mask(lengths, x.shape[1], x.device)[..., None]


class TimeConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, kernel)
        self.reach = kernel - 1

    def forward(self, x: Tensor, within: Tensor) -> Tensor:
        """Convolve, keeping the length. Frames outside the mask `within` count as zeros."""
        return self.unpadded(F.pad(x * within, (0, 0, self.reach // 2, (self.reach + 1) // 2)))

    def unpadded(self, x: Tensor) -> Tensor:
        """Convolve without padding, losing `reach` frames. Channels-last avoids a transpose."""
        return F.conv2d(x.mT[:, :, None], self.conv.weight[:, :, None], self.conv.bias)[:, :, 0].mT


class ConvStack(nn.Module):
    """Convolutions through `widths`, each with normalisation, ReLU and dropout."""

    def __init__(self, widths: Sequence[int], kernel: int, dropout: float) -> None:
        super().__init__()
        self.convs = nn.ModuleList(TimeConv(*pair, kernel) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths[1:])
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, within: Tensor) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = self.dropout(norm(conv(x, within)).relu())
        return x


class Postnet(nn.Module):
    """Adds a correction to the mel spectrum's logits (Shen et al., 2018)."""

    def __init__(self, mels: int, options: TtsOptions) -> None:
        super().__init__()
        widths = [mels, *[options.stacks.postnet_chans] * (options.stacks.postnet_layers - 1)]
        self.hidden = ConvStack(widths, options.conv_kernel, options.dropout_rate)
        self.output = TimeConv(widths[-1], mels, options.conv_kernel)

    @classmethod
    def optional(cls, options: TtsOptions, corpus: CorpusInfo) -> "Postnet | None":
        return cls(corpus.spectrogram.n_mels, options) if options.stacks.postnet_layers else None

    def forward(self, logits: Tensor, lengths: Tensor) -> Tensor:
        within = time_mask(lengths, logits)
        refined: Tensor = logits + self.output(self.hidden(logits, within), within)
        return refined


class DecoderPrenet(nn.Module):
    """The prenet on the previous frame. Its heavy dropout makes the decoder rely on the text."""

    def __init__(self, mels: int, options: TtsOptions) -> None:
        super().__init__()
        units = options.autoregressive.dprenet_units
        self.hidden = nn.ModuleList([nn.Linear(mels, units), nn.Linear(units, units)])
        self.dropout = Dropout(options.autoregressive.dprenet_dropout_rate)
        self.output = nn.Linear(units, options.adim)

    def forward(self, mel: Tensor) -> Tensor:
        x = centred(mel)
        for layer in self.hidden:
            x = self.dropout(layer(x).relu())
        output: Tensor = self.output(x)
        return output


class SpeakerBias(nn.Module):
    """Adds a projection of the speaker embeddings (batch, 1, speaker_dim), if there are any."""

    def __init__(self, options: TtsOptions, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(options.speaker_dim, width) if options.speaker_dim else None

    def forward(self, x: Tensor, voices: Tensor | None) -> Tensor:
        return x if self.linear is None else x + F.softsign(self.linear(voices))


class SpeakerEmbedding(nn.Module):
    def __init__(self, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__()
        width = options.speaker_dim
        self.table = nn.Embedding(len(corpus.speakers), width) if width else None

    def forward(self, speakers: Tensor) -> Tensor | None:
        """Map speaker ids (batch,) to (batch, 1, speaker_dim); None for a single speaker."""
        return None if self.table is None else self.table(speakers)[:, None]


def stack_shape(options: TtsOptions, layers: int, hidden: int) -> StackShape:
    return StackShape(
        layers=layers,
        width=options.adim,
        heads=options.stacks.aheads,
        hidden=hidden,
        dropout=options.dropout_rate,
        attention_dropout=0.0,
    )


class TextEncoder(nn.Module):
    """A convolutional prenet, scaled positions, and a stack of `layer`."""

    def __init__(
        self, tokens: int, options: TtsOptions, layer: Callable[[StackShape], nn.Module]
    ) -> None:
        super().__init__()
        width, own = options.adim, options.stacks
        self.embed = nn.Embedding(tokens, width)
        widths = [width] * (own.eprenet_layers + 1)
        self.prenet = ConvStack(widths, options.conv_kernel, options.dropout_rate)
        self.centre = nn.Linear(width, width)  # re-centres the ReLU's output around 0
        self.positions = ScaledPositionalEncoding(width, options.dropout_rate)
        self.speaker = SpeakerBias(options, width)
        self.stack = Encoder(NoInput(), stack_shape(options, options.elayers, own.eunits), layer)

    def layers(self) -> list[nn.Module]:
        return [self.prenet, *self.stack.encoders]

    def forward(self, inputs: TextInput, voices: Tensor | None) -> EncoderOutput:
        x = self.embed(inputs.tokens)
        x = self.centre(self.prenet(x, time_mask(inputs.lengths, x)))
        encoded: EncoderOutput = self.stack(self.speaker(self.positions(x), voices), inputs.lengths)
        return encoded


def whole_length(x: Tensor) -> Tensor:
    """Return the lengths of a batch of one."""
    return torch.tensor([x.shape[1]])
