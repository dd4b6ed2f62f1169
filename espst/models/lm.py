"""Language models, recurrent and Transformer, stored under ESPnet1's parameter names."""

import re
from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from espst.base.errors import InputError
from espst.data.batch import Batch
from espst.models.options import LmOptions
from espst.models.seq2seq import Counts, Statistics
from espst.models.translator import tie
from espst.nets.attention import KeysValues
from espst.nets.embedding import LinearInput
from espst.nets.encoder import Encoder
from espst.nets.initialise import initialise_uniformly
from espst.nets.losses import TeacherForcing, smoothed_loss
from espst.nets.positions import NoPositions, PositionalEncoding
from espst.nets.transformer import EncoderLayer, StackShape
from espst.search.scorer import BeamSelection

# A language model's cached state (RNN states or keys and values), each tensor batch-first.
State = list[Tensor]

_POSITIONAL_DROPOUT = 0.1


class LanguageModel(nn.Module, ABC):
    """Base of language models. The loss is per token if `by_token`, and otherwise per sentence."""

    by_token = True

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.end = tokens - 1

    @abstractmethod
    def read(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """Return next-token logits for tokens (batch, length). With a state, length must be 1."""

    def loss_counts(self, batch: Batch) -> Counts:
        return {"sentences": len(batch.ids), "tokens": int((batch.target.lengths + 1).sum())}

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        expected = TeacherForcing.of(*batch.target, self.end)
        total = smoothed_loss(self.read(expected.inputs)[0], expected, 0.0)
        loss = total / totals["tokens" if self.by_token else "sentences"]
        return loss, {"nll": total / totals["tokens"]}


class LmScorer:
    """A language model as a scorer for the beam search."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._state: State | None = None
        self._beam = 1

    def score(self, tokens: Tensor) -> Tensor:
        logits, self._state = self._model.read(tokens.reshape(-1, 1), self._state)
        self._beam = tokens.shape[1]
        return logits.float().log_softmax(dim=-1).view(*tokens.shape, -1)

    def select(self, selection: BeamSelection) -> None:
        rows = (selection.utterances[:, None] * self._beam + selection.parents).flatten()
        self._state = [tensor.index_select(0, rows) for tensor in self._state or ()]


class RnnLm(LanguageModel):
    """ESPnet1's `seq_rnn`."""

    def __init__(self, tokens: int, options: LmOptions) -> None:
        super().__init__(tokens)
        units, layers = options.unit or 650, options.layer or 2
        kind = nn.LSTM if options.type == "lstm" else nn.GRU
        self.encoder = nn.Embedding(tokens, options.embed_unit or units)
        between = options.dropout_rate if layers > 1 else 0.0
        inputs = self.encoder.embedding_dim
        self.rnn = kind(inputs, units, layers, batch_first=True, dropout=between)
        self.decoder = nn.Linear(units, tokens)
        self.dropout = nn.Dropout(options.dropout_rate)
        self.embedding_dropout = nn.Dropout(options.emb_dropout_rate)
        initialise_uniformly(self)
        if options.tie_weights:
            tie(self.decoder, self.encoder, "tie-weights")

    def read(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        embedded = self.dropout(self.embedding_dropout(self.encoder(tokens)))
        before = tuple(part.transpose(0, 1).contiguous() for part in state or ())
        output, after = self.rnn(embedded, before[0] if len(before) == 1 else before or None)
        parts = after if isinstance(after, tuple) else (after,)
        return self.decoder(self.dropout(output)), [part.transpose(0, 1) for part in parts]


class DefaultRnnLm(RnnLm):
    """ESPnet1's `default` LM. Checkpoints hold one cell per layer; it runs as one fused RNN."""

    by_token = False

    def __init__(self, tokens: int, options: LmOptions) -> None:
        super().__init__(tokens, options)
        self._stored_names = {name: self._stored(name) for name in self.state_dict()}
        nn.Module.register_state_dict_post_hook(self, DefaultRnnLm._on_save)
        nn.Module.register_load_state_dict_pre_hook(self, DefaultRnnLm._on_load)

    @staticmethod
    def _stored(name: str) -> str:
        name = re.sub(r"rnn\.(\w+)_l(\d+)", r"rnn.\2.\1", name)
        return "predictor." + name.replace("encoder.", "embed.").replace("decoder.", "lo.")

    def _on_save(self, weights: dict[str, Any], prefix: str, *_: object) -> None:
        for name, stored in self._stored_names.items():
            weights[prefix + stored] = weights.pop(prefix + name)

    def _on_load(self, weights: dict[str, Any], prefix: str, *_: object) -> None:
        for name, stored in self._stored_names.items():
            if prefix + stored in weights:
                weights[prefix + name] = weights.pop(prefix + stored)


class TransformerLm(LanguageModel):
    def __init__(self, tokens: int, options: LmOptions) -> None:
        super().__init__(tokens)
        width = options.att_unit
        if width % options.head:
            raise InputError(f"att-unit ({width}) must be a multiple of head ({options.head})")
        shape = StackShape(
            layers=options.layer or 4,
            width=width,
            heads=options.head,
            hidden=options.unit or 1024,
            dropout=options.dropout_rate,
            attention_dropout=options.att_dropout_rate,
        )
        positions = PositionalEncoding(width, _POSITIONAL_DROPOUT)
        if options.pos_enc == "none":
            positions = NoPositions(width, 0.0, scale=1.0)
        self.embed = nn.Embedding(tokens, options.embed_unit or 128)
        front = LinearInput(self.embed.embedding_dim, positions, options.dropout_rate, relu=True)
        self.encoder = Encoder(front, shape)
        self.decoder = nn.Linear(width, tokens)
        self.embedding_dropout = nn.Dropout(options.emb_dropout_rate)
        if options.tie_weights:
            tie(self.decoder, self.embed, "tie-weights")

    def read(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        position = state[0].shape[2] if state else 0
        x = self.encoder.embed(self.embedding_dropout(self.embed(tokens)), position)
        updated: State = []
        for index, layer in enumerate(self.encoder.encoders):
            assert isinstance(layer, EncoderLayer)
            kv_cache = KeysValues(*state[2 * index : 2 * index + 2]) if state else None
            x, own = layer.forward_cached(x, kv_cache)
            updated += own
        return self.decoder(self.encoder.after_norm(x)), updated


_KINDS = {
    ("default", "DefaultRNNLM"): DefaultRnnLm,
    ("seq_rnn", "SequentialRNNLM"): RnnLm,
    ("transformer", "TransformerLM"): TransformerLm,
}


def make_language_model(tokens: int, options: LmOptions) -> LanguageModel:
    for (short, name), kind in _KINDS.items():
        if options.model_module in (short, f"espnet.nets.pytorch_backend.lm.{short}:{name}"):
            return kind(tokens, options)
    raise InputError(
        f"model-module: {options.model_module!r} is not one of default, seq_rnn, transformer"
    )
