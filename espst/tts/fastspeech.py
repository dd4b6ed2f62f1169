"""FastSpeech (Ren et al., 2019)."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.nets.dropout import Dropout
from espst.nets.embedding import NoInput
from espst.nets.encoder import Encoder
from espst.nets.encoder_output import EncoderOutput
from espst.nets.positions import ScaledPositionalEncoding
from espst.nets.transformer import StackShape
from espst.text.dictionary import Dictionary
from espst.tts.layers import (
    ConvStack,
    Postnet,
    SpeakerBias,
    SpeakerEmbedding,
    TextEncoder,
    TimeConv,
    stack_shape,
    time_mask,
    whole_length,
)
from espst.tts.losses import masked_mean
from espst.tts.model import Loss, Synthesiser, SynthesisOutput, TextInput
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions

_DURATION_KERNEL = 3


class _Block(nn.Module):
    """An encoder layer whose feed-forward part is two convolutions."""

    def __init__(self, shape: StackShape, kernel: int) -> None:
        super().__init__()
        self.self_attn = shape.attention()
        self.widen = TimeConv(shape.width, shape.hidden, kernel)
        self.narrow = TimeConv(shape.hidden, shape.width, kernel)
        self.norm1 = shape.norm()
        self.norm2 = shape.norm()
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor, mask: Tensor, _scale: float) -> Tensor:
        normed, within = self.norm1(x), mask[:, 0].mT
        x = x + self.dropout(self.self_attn(normed, self.self_attn.project(normed), mask))
        hidden = self.widen(self.norm2(x), within).relu()
        output: Tensor = x + self.dropout(self.narrow(hidden, within))
        return output


def length_regulator(ends: Tensor, steps: int) -> Tensor:
    """The length regulator: map cumulative durations (batch, tokens) to each step's token."""
    numbers = torch.arange(steps, device=ends.device).repeat(len(ends), 1)
    return torch.searchsorted(ends, numbers, right=True).clamp(max=ends.shape[1] - 1)


class FastSpeech(Synthesiser):
    """FastSpeech with a Poisson duration loss; MSE on log durations would underestimate them."""

    def __init__(self, dictionary: Dictionary, options: TtsOptions, corpus: CorpusInfo) -> None:
        super().__init__(dictionary, options, corpus)
        own, width, dropout = options.stacks, options.adim, options.dropout_rate

        def block(shape: StackShape) -> _Block:
            return _Block(shape, own.feed_forward_kernel)

        self.voices = SpeakerEmbedding(options, corpus)
        self.encoder = TextEncoder(len(dictionary), options, block)
        self.predictor = ConvStack([width, *[own.duration_chans] * 2], _DURATION_KERNEL, dropout)
        self.duration_out = nn.Linear(own.duration_chans, 1)
        self.positions = ScaledPositionalEncoding(width, dropout)
        self.speaker = SpeakerBias(options, width)
        self.decoder = Encoder(NoInput(), stack_shape(options, options.dlayers, own.dunits), block)
        self.mel_out = nn.Linear(width, corpus.spectrogram.n_mels * self.reduction)
        self.postnet = Postnet.optional(options, corpus)

    def layers(self) -> list[nn.Module]:
        others = [self.predictor, *self.decoder.encoders, *filter(None, [self.postnet])]
        return [*self.encoder.layers(), *others]

    def curves(self) -> Mapping[str, Sequence[str]]:
        losses = ["loss_mel", "loss_duration", *["loss_postnet"] * (self.postnet is not None)]
        return {"loss_parts": losses}

    def _log_durations(self, encoded: EncoderOutput) -> Tensor:
        """Return (batch, tokens), in steps."""
        hidden = self.predictor(encoded.states, time_mask(encoded.lengths, encoded.states))
        logs: Tensor = self.duration_out(hidden)[..., 0].to(self.duration_out.weight.dtype)
        return logs

    def _decode(
        self, states: Tensor, tokens: Tensor, steps: Tensor, voices: Tensor | None
    ) -> Tensor:
        """Return the mel spectrum's logits, given each step's token."""
        x = self.speaker(self.positions(states.take_along_dim(tokens[..., None], dim=1)), voices)
        return self.as_frames(self.mel_out(self.decoder(x, steps).states))

    def forward(self, batch: Batch, durations: Tensor) -> Loss:
        """`durations` (batch, tokens) are in steps, and cover the end symbol too."""
        inputs, (mel, _) = self.text_input_of(batch), self.targets(batch)
        voices, steps = self.voices(inputs.speakers), mel.lengths // self.reduction
        encoded = self.encoder(inputs, voices)
        tokens = length_regulator(durations.cumsum(dim=1), int(steps.max()))
        logits = self._decode(encoded.states, tokens, steps, voices)
        parts = {"loss_mel": self.mel_loss(logits, mel)}
        if self.postnet is not None:
            parts["loss_postnet"] = self.mel_loss(self.postnet(logits, mel.lengths), mel)
        logs = self._log_durations(encoded)
        counts = durations.to(logs.dtype)
        deviances = logs.exp() - counts * logs - counts + counts.xlogy(counts)
        timing = masked_mean(deviances, inputs.lengths)
        total = sum(parts.values(), self.options.stacks.duration_loss_weight * timing)
        return total, parts | {"loss_duration": timing}

    def synthesise(self, inputs: TextInput, options: SynthesisOptions) -> SynthesisOutput:
        voices, most = self.voices(inputs.speakers), self.max_steps(inputs, options)
        encoded = self.encoder(inputs, voices)
        # Rounding the ends rather than the durations keeps the whole length true to the speed.
        durations = self._log_durations(encoded).exp() / options.speed
        ends = durations.cumsum(dim=1).clamp(max=most + 1).round().long()
        wanted = max(int(ends[0, -1]), 1)
        tokens = length_regulator(ends, min(wanted, most))
        logits = self._decode(encoded.states, tokens, whole_length(tokens), voices)
        if self.postnet is not None:
            logits = self.postnet(logits, whole_length(logits))
        mel, alignment = logits[0].sigmoid(), F.one_hot(tokens[0], ends.shape[1]).float()
        return SynthesisOutput(
            mel, self.spectra.linear(mel), {"durations": alignment}, wanted > most
        )
