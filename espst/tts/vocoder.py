"""Tacotron's CBHG (Wang et al., 2017), from the mel spectrum to the linear one."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch, Padded
from espst.nets.birnn import BiRnn
from espst.tts.layers import ConvStack, TimeConv, time_mask, whole_length
from espst.tts.model import Loss, TtsModel
from espst.tts.options import CorpusInfo, TtsOptions
from espst.tts.transforms import centred

_PROJECTION_KERNEL = 3
_MARGIN = 0.01  # keeps the logit of a level finite


class _Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        values, gates = self.linear(x).chunk(2, dim=2)
        opening = (gates - 1).sigmoid()  # biased to carry x through at first
        output: Tensor = x + opening * (values.relu() - x)
        return output


class Vocoder(TtsModel):
    """A CBHG that predicts a residual over the linear spectrogram interpolated from the mel."""

    def __init__(self, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(options, corpus)
        own, width, mels = options.converter, options.adim, corpus.spectrogram.n_mels
        dropout, kernels = options.dropout_rate, range(1, own.cbhg_kernels + 1)
        self.bank = nn.ModuleList(ConvStack([mels, width], kernel, dropout) for kernel in kernels)
        self.project = ConvStack([width * len(kernels), width], _PROJECTION_KERNEL, dropout)
        self.restore = TimeConv(width, mels, _PROJECTION_KERNEL)
        self.widen = nn.Linear(mels, width)
        self.highways = nn.Sequential(*(_Highway(width) for _ in range(own.cbhg_highways)))
        self.recurrent = BiRnn(nn.GRU, width, width)
        self.output = nn.Linear(2 * width, corpus.spectrogram.bins)

    def layers(self) -> list[nn.Module]:
        return [*self.bank, self.project, self.restore, *self.highways]

    def curves(self) -> Mapping[str, Sequence[str]]:
        return {}

    def _logits(self, mel: Tensor, frames: Tensor) -> Tensor:
        """Map (batch, frames, mels) to (batch, frames, bins)."""
        x, within = centred(mel), time_mask(frames, mel)
        bank = torch.cat([conv(x, within) for conv in self.bank], dim=2)
        pooled = torch.maximum(bank, F.pad(bank, (0, 0, 1, -1)))
        x = self.highways(self.widen(x + self.restore(self.project(pooled, within), within)))
        logits: Tensor = self.output(self.recurrent(x.to(mel.dtype), frames))
        return logits + self.spectra.linear(mel).logit(_MARGIN)

    def forward(self, batch: Batch) -> Loss:
        linear = Padded(batch.speech.values.clamp(0, 1), batch.speech.lengths)
        logits = self._logits(self.spectra.mel(linear.values), linear.lengths)
        return self.linear_loss(logits, linear), {}

    def convert(self, mel: Tensor, speaker: Tensor | None = None) -> Tensor:
        return self._logits(mel[None], whole_length(mel[None]))[0].sigmoid()
