"""The blocks of Deep Voice 3 (Ping et al., 2018, sections 3.3 and 3.6)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.models.tts.layers import SpeakerBias, TimeConv, time_mask
from espst.models.tts.options import TtsOptions
from espst.nets.attention import KeysValues
from espst.nets.dropout import Dropout

KEEP_VARIANCE = math.sqrt(0.5)  # of a sum of two


class _Gated(nn.Module):
    def __init__(self, width: int, options: TtsOptions) -> None:
        super().__init__()
        self.dropout = Dropout(options.dropout_rate)
        self.conv = TimeConv(width, 2 * width, options.conv_kernel)
        self.speaker = SpeakerBias(options, width)
        # The gate leaves a quarter of the variance (Gehring et al., 2017).
        nn.init.normal_(self.conv.conv.weight, std=2 / math.sqrt(width * options.conv_kernel))

    def gate(self, x: Tensor, convolved: Tensor, voices: Tensor | None) -> Tensor:
        values, gates = convolved.chunk(2, dim=2)
        output: Tensor = KEEP_VARIANCE * (x + self.speaker(values, voices) * gates.sigmoid())
        return output


class _Centred(_Gated):
    def forward(self, x: Tensor, within: Tensor, voices: Tensor | None) -> Tensor:
        return self.gate(x, self.conv(self.dropout(x), within), voices)


class GatedStack(nn.Module):
    """Blocks that look both ways, between two linear layers."""

    def __init__(self, inputs: int, width: int, outputs: int, blocks: int, options: TtsOptions):
        super().__init__()
        self.input = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(_Centred(width, options) for _ in range(blocks))
        self.output = nn.Linear(width, outputs)

    def forward(self, x: Tensor, lengths: Tensor, voices: Tensor | None) -> Tensor:
        """Map (batch, time, inputs) to (batch, time, outputs)."""
        x, within = self.input(x), time_mask(lengths, x)
        for block in self.blocks:
            x = block(x, within, voices)
        output: Tensor = self.output(x)
        return output


class DecoderBlock(_Gated):
    """A causal convolution, and then attention with one head."""

    def __init__(self, options: TtsOptions) -> None:
        super().__init__(width := options.adim, options)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        # Equal projections of the positions make attention diagonal from the start.
        self.key.load_state_dict(self.query.state_dict())

    def project(self, keys: Tensor, values: Tensor) -> KeysValues:
        """Project the text, (batch, tokens, width)."""
        return KeysValues(self.key(keys)[:, None], self.value(values)[:, None])

    def forward(
        self,
        x: Tensor,
        past: Tensor | None,
        positions: Tensor,
        source: KeysValues,
        mask: Tensor,
        voices: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the output, the `past` of the next call, and weights (batch, 1, steps, tokens)."""
        fresh, reach = self.dropout(x), self.conv.reach
        seen = F.pad(fresh, (0, 0, reach, 0)) if past is None else torch.cat([past, fresh], dim=1)
        x = self.gate(x, self.conv.unpadded(seen), voices)
        scores = self.query(x + positions)[:, None] @ source.keys.mT / math.sqrt(x.shape[2])
        weights = scores.masked_fill(~mask, -torch.inf).softmax(dim=3)
        context = self.output((weights @ source.values)[:, 0])
        return KEEP_VARIANCE * (x + context), seen[:, x.shape[1] :], weights
