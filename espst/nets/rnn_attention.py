"""The recurrent decoder's attention: every `atype`, with ESPnet1's parameter names.

Queries come as (utterances, beam, units), so that a beam's hypotheses share their utterance's keys
and values. In training the beam is 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from espst.nets.encoder_output import EncoderOutput

# An attention's state between decoder steps. Each tensor starts with (utterances, beam).
AttentionState = tuple[Tensor, ...]

_SHARPENING = 2.0


@dataclass(frozen=True, kw_only=True)
class AttentionShape:
    """Attention sizes: encoder `width`, decoder `units`, and a location filter's half-`reach`."""

    atype: str
    width: int
    units: int
    inner: int
    heads: int
    channels: int
    reach: int
    window: int

    def filters(self, rows: int = 1, reach: int | None = None) -> nn.Conv2d:
        reach = self.reach if reach is None else reach
        return nn.Conv2d(1, self.channels, (rows, 2 * reach + 1), padding=(0, reach), bias=False)


class Source(NamedTuple):
    """Keys and values (utterances, heads, time, size), and their mask (utterances, 1, 1, time)."""

    keys: Tensor
    values: Tensor
    mask: Tensor

    def select(self, utterances: Tensor) -> "Source":
        return Source(*(tensor[utterances] for tensor in self))

    def uniform(self) -> Tensor:
        """Return equal weights, (utterances, 1, 1, time)."""
        return self.mask.to(self.values.dtype) / self.mask.sum(dim=3, keepdim=True)


class Attended(NamedTuple):
    """The context (utterances, beam, width) and the weights (utterances, beam, heads, time)."""

    context: Tensor
    weights: Tensor
    memory: AttentionState


def _filtered(filters: nn.Module, weights: Tensor) -> Tensor:
    """Map weights (utterances, beam, rows, time) to (utterances, beam, time, channels)."""
    output: Tensor = filters(weights.flatten(0, 1)[:, None])[:, :, 0].mT
    return output.view(*weights.shape[:2], *output.shape[1:])


class Attention(nn.Module):
    """Base of the attention types. By itself it is `noatt`, a uniform average of the frames."""

    sharpening = _SHARPENING

    def prepare(self, encoded: EncoderOutput) -> Source:
        states = encoded.states[:, None]
        return Source(self.keys(states), states, encoded.mask)

    def keys(self, states: Tensor) -> Tensor:
        return states

    def initial_state(self, source: Source) -> AttentionState:
        return ()

    def energies(self, source: Source, query: Tensor, memory: AttentionState) -> Tensor:
        """Return (utterances, beam, heads, time)."""
        return query.new_zeros(*query.shape[:2], 1, source.mask.shape[3])

    def update_state(
        self, source: Source, weights: Tensor, memory: AttentionState
    ) -> AttentionState:
        return memory

    def output(self, heads: Tensor) -> Tensor:
        return heads

    def forward(self, source: Source, query: Tensor, memory: AttentionState) -> Attended:
        energies = self.sharpening * self.energies(source, query, memory)
        weights = energies.masked_fill(~source.mask, -torch.inf).softmax(dim=3)
        heads = (weights.transpose(1, 2) @ source.values).transpose(1, 2).flatten(2)
        return Attended(self.output(heads), weights, self.update_state(source, weights, memory))


class DotAttention(Attention):
    def __init__(self, shape: AttentionShape) -> None:
        super().__init__()
        self.mlp_enc = nn.Linear(shape.width, shape.inner)
        self.mlp_dec = nn.Linear(shape.units, shape.inner)

    def keys(self, states: Tensor) -> Tensor:
        return torch.tanh(self.mlp_enc(states))

    def energies(self, source: Source, query: Tensor, memory: AttentionState) -> Tensor:
        return (torch.tanh(self.mlp_dec(query)) @ source.keys[:, 0].mT)[:, :, None]


class AdditiveAttention(Attention):
    """Additive attention (Bahdanau et al., 2015). Subclasses add a term from their state."""

    def __init__(self, shape: AttentionShape) -> None:
        super().__init__()
        self.mlp_enc = nn.Linear(shape.width, shape.inner)
        self.mlp_dec = nn.Linear(shape.units, shape.inner, bias=False)
        self.gvec = nn.Linear(shape.inner, 1)

    def keys(self, states: Tensor) -> Tensor:
        keys: Tensor = self.mlp_enc(states)
        return keys

    def state_term(self, memory: AttentionState) -> Tensor | float:
        """Return the state's term in the energies, broadcast to (utterances, beam, time, inner)."""
        return 0.0

    def energies(self, source: Source, query: Tensor, memory: AttentionState) -> Tensor:
        hidden = torch.tanh(self.mlp_dec(query)[:, :, None] + self.state_term(memory) + source.keys)
        energies: Tensor = self.gvec(hidden).mT
        return energies


class CoverageAttention(AdditiveAttention):
    """Coverage attention (See et al., 2017), which sees each frame's cumulative weight."""

    def __init__(self, shape: AttentionShape) -> None:
        super().__init__(shape)
        self.wvec = nn.Linear(1, shape.inner)

    def initial_state(self, source: Source) -> AttentionState:
        return (source.uniform(),)

    def state_term(self, memory: AttentionState) -> Tensor:
        term: Tensor = self.wvec(memory[0].mT)
        return term

    def update_state(
        self, source: Source, weights: Tensor, memory: AttentionState
    ) -> AttentionState:
        return (memory[0] + weights,)


class LocationAttention(AdditiveAttention):
    """Location-aware attention (Chorowski et al., 2015) on the last, recent or summed weights."""

    def __init__(self, shape: AttentionShape) -> None:
        super().__init__(shape)
        self._rows = shape.window if shape.atype == "location2d" else 1
        self._sums = shape.atype == "coverage_location"
        self.mlp_att = nn.Linear(shape.channels, shape.inner, bias=False)
        self.loc_conv = shape.filters(self._rows)

    def initial_state(self, source: Source) -> AttentionState:
        return (source.uniform().expand(-1, -1, self._rows, -1),)

    def state_term(self, memory: AttentionState) -> Tensor:
        term: Tensor = self.mlp_att(_filtered(self.loc_conv, memory[0]))
        return term

    def update_state(
        self, source: Source, weights: Tensor, memory: AttentionState
    ) -> AttentionState:
        if self._sums:
            return (memory[0] + weights,)
        return (torch.cat([memory[0][:, :, 1:], weights], dim=2),)


class RecurrentLocationAttention(AdditiveAttention):
    """Location-aware attention with an LSTM over the max-pooled location features."""

    def __init__(self, shape: AttentionShape) -> None:
        super().__init__(shape)
        self.loc_conv = shape.filters()
        self.att_lstm = nn.LSTMCell(shape.channels, shape.inner, bias=False)

    def initial_state(self, source: Source) -> AttentionState:
        return self.update_state(source, source.uniform(), ())

    def state_term(self, memory: AttentionState) -> Tensor:
        return memory[0][:, :, None]

    def update_state(
        self, source: Source, weights: Tensor, memory: AttentionState
    ) -> AttentionState:
        peaks = (_filtered(self.loc_conv, weights).relu() * source.mask.mT).amax(dim=2)
        state = self.att_lstm(peaks.flatten(0, 1), tuple(m.flatten(0, 1) for m in memory) or None)
        return tuple(part.unflatten(0, weights.shape[:2]) for part in state)


class MultiHeadDotAttention(Attention):
    def __init__(self, shape: AttentionShape) -> None:
        super().__init__()
        heads = range(shape.heads)
        self.mlp_q = nn.ModuleList(nn.Linear(shape.units, shape.inner) for _ in heads)
        self.mlp_k = nn.ModuleList(nn.Linear(shape.width, shape.inner, bias=False) for _ in heads)
        self.mlp_v = nn.ModuleList(nn.Linear(shape.width, shape.inner, bias=False) for _ in heads)
        self.mlp_o = nn.Linear(shape.heads * shape.inner, shape.width, bias=False)
        self.sharpening = _SHARPENING if shape.atype == "multi_head_loc" else shape.inner**-0.5

    def prepare(self, encoded: EncoderOutput) -> Source:
        keys, values = (_by_head(maps, encoded.states) for maps in (self.mlp_k, self.mlp_v))
        return Source(self.keys(keys), values, encoded.mask)

    def keys(self, states: Tensor) -> Tensor:
        return torch.tanh(states)

    def energies(self, source: Source, query: Tensor, memory: AttentionState) -> Tensor:
        return (torch.tanh(_by_head(self.mlp_q, query)) @ source.keys.mT).transpose(1, 2)

    def output(self, heads: Tensor) -> Tensor:
        output: Tensor = self.mlp_o(heads)
        return output


def _by_head(maps: nn.ModuleList, x: Tensor) -> Tensor:
    return torch.stack([linear(x) for linear in maps], dim=1)


class MultiHeadAdditiveAttention(MultiHeadDotAttention):
    """Multi-head additive attention (Hayashi et al., 2018), location-aware in the `loc` types."""

    def __init__(self, shape: AttentionShape) -> None:
        super().__init__(shape)
        self.gvec = nn.ModuleList(nn.Linear(shape.inner, 1) for _ in range(shape.heads))
        self.loc_conv, self.mlp_att = nn.ModuleList(), nn.ModuleList()
        for head in range(shape.heads) if shape.atype.endswith("loc") else ():
            share = head + 1 if "multi_res" in shape.atype else shape.heads
            self.loc_conv.append(shape.filters(reach=shape.reach * share // shape.heads))
            self.mlp_att.append(nn.Linear(shape.channels, shape.inner, bias=False))

    def keys(self, states: Tensor) -> Tensor:
        return states

    def initial_state(self, source: Source) -> AttentionState:
        return (source.uniform().expand(-1, -1, len(self.gvec), -1),)

    def energies(self, source: Source, query: Tensor, memory: AttentionState) -> Tensor:
        energies = []
        for head, (project, score) in enumerate(zip(self.mlp_q, self.gvec, strict=True)):
            hidden = source.keys[:, head, None] + project(query)[:, :, None]
            if self.loc_conv:
                filtered = _filtered(self.loc_conv[head], memory[0][:, :, head, None])
                hidden = hidden + self.mlp_att[head](filtered)
            energies.append(score(torch.tanh(hidden)).mT)
        return torch.cat(energies, dim=2)

    def update_state(
        self, source: Source, weights: Tensor, memory: AttentionState
    ) -> AttentionState:
        return (weights,)


def make_attention(shape: AttentionShape) -> Attention:
    if shape.atype == "noatt":
        return Attention()
    return {
        "dot": DotAttention,
        "add": AdditiveAttention,
        "coverage": CoverageAttention,
        "location": LocationAttention,
        "location2d": LocationAttention,
        "coverage_location": LocationAttention,
        "location_recurrent": RecurrentLocationAttention,
        "multi_head_dot": MultiHeadDotAttention,
        "multi_head_add": MultiHeadAdditiveAttention,
        "multi_head_loc": MultiHeadAdditiveAttention,
        "multi_head_multi_res_loc": MultiHeadAdditiveAttention,
    }[shape.atype](shape)
