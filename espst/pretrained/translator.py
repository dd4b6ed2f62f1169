"""A pretrained text translator, such as T5, NLLB, mBART or opus-mt, run by transformers' layers."""

import base64
import inspect
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError
from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask
from espst.pretrained.loading import import_transformers, load_weights, parsed_settings
from espst.pretrained.options import TuningOptions
from espst.pretrained.tuning import PretrainedModule
from espst.pretrained.vocabulary import DictionaryOutput, ExtendedEmbedding
from espst.search.scorer import BeamSelection
from espst.text.dictionary import Dictionary
from espst.text.tokenisers import piece_tokeniser

_SPARE_POSITIONS = 4  # for a prompt


class PretrainedTranslator(PretrainedModule):
    """Called on our source tokens (batch, length) and their lengths, it is the encoder.

    It joins them into text and splits that by its own tokeniser, so a recogniser of any units can
    feed it.

    Attributes:
        most_tokens: the longest text that it has positions for, if there is a limit.
    """

    min_frames = 1

    def __init__(self, settings: str, tuning: TuningOptions) -> None:
        parsed, config = parsed_settings(settings)
        super().__init__(parsed)
        self.settings, self.config = parsed, config
        config.update({"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0})
        config._attn_implementation = "eager"  # which alone gives the weights for plots
        kind = import_transformers().AutoModelForSeq2SeqLM
        self.model = self._parts(load_weights(kind, self.source, config).float())
        self.tune(tuning)
        positions = getattr(config, "max_position_embeddings", None)
        self.most_tokens: int | None = positions and positions - _SPARE_POSITIONS
        self._source = Dictionary(parsed["src_char_list"])
        tokeniser = zlib.decompress(base64.urlsafe_b64decode(parsed["tokeniser"]))
        self._split = piece_tokeniser(tokeniser, "the translator's tokeniser")

    def _parts(self, whole: Any) -> nn.ModuleDict:
        """Tie the weights as the settings say, since transformers goes by the checkpoint too."""
        encoder, decoder, layer = whole.get_encoder(), whole.get_decoder(), whole.lm_head
        table, added = encoder.embed_tokens, self.settings["added"]
        own = nn.Parameter(layer.weight.detach().clone())
        layer.weight = table.weight if self.settings["tied"] else own
        if hasattr(whole, "final_logits_bias"):
            layer.bias = nn.Parameter(whole.final_logits_bias[0], requires_grad=False)
        encoder.embed_tokens = decoder.embed_tokens = ExtendedEmbedding(table, added)
        output = DictionaryOutput(layer, added, self.settings["rows"])
        return nn.ModuleDict({"encoder": encoder, "decoder": decoder, "output": output})

    def stacks(self) -> Sequence[nn.ModuleList]:
        parts = self.model.encoder, self.model.decoder
        return [own.block if hasattr(own, "block") else own.layers for own in parts]

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return lengths

    def check_length(self, tokens: int) -> None:
        if self.most_tokens and tokens > self.most_tokens:
            raise InputError(
                f"a text has {tokens} of the translator's tokens, and it takes {self.most_tokens}; "
                "cut the text into sentences"
            )

    def _ids(self, tokens: Sequence[int]) -> Tensor:
        own, pieces = self.settings, self._split(self._source.text(t for t in tokens if t > 1))
        self.check_length(len(pieces))
        ids = (own["char_list_dict"].get(piece, own["unknown"]) for piece in pieces)
        return torch.tensor([*own["before"], *ids, *own["after"]])

    def forward(self, tokens: Tensor, lengths: Tensor) -> EncoderOutput:
        rows = zip(tokens.tolist(), lengths.tolist(), strict=True)
        sources = [self._ids(own[:length]) for own, length in rows]
        lengths = torch.tensor([len(own) for own in sources])
        ids = pad_sequence(sources, True, self.settings["rows"][0]).to(
            self.model.output.rows.device
        )
        mask = length_mask(lengths, ids.shape[1], ids.device).long()
        return EncoderOutput(
            self.model.encoder(ids, attention_mask=mask).last_hidden_state, lengths
        )


@dataclass(frozen=True, eq=False)
class PromptedTranslator:
    """The decoder, which reads our dictionary's ids. Its first token stands for its prompt."""

    translator: PretrainedTranslator

    def with_prompt(self, tokens: Tensor) -> Tensor:
        """Map our tokens (batch, length) to the model's own ids."""
        own = self.translator
        own.check_length(tokens.shape[1] - 2)
        prompt = torch.tensor(own.settings["prompt"]).to(tokens.device).expand(len(tokens), -1)
        return torch.cat([prompt, own.model.output.rows[tokens[:, 1:]]], dim=1)

    def run(self, ids: Tensor, states: Tensor, mask: Tensor, **details: Any) -> Any:
        return self.translator.model.decoder(
            ids, encoder_hidden_states=states, encoder_attention_mask=mask.long(), **details
        )

    def logits(self, x: Tensor) -> Tensor:
        scale = x.shape[-1] ** -0.5 if self.translator.settings["scaled"] else 1.0
        logits: Tensor = self.translator.model.output(scale * x)
        return logits

    def __call__(self, tokens: Tensor, encoded: EncoderOutput) -> Tensor:
        """Return the logits (batch, length, vocabulary) that follow tokens (batch, length)."""
        output = self.run(self.with_prompt(tokens), encoded.states, encoded.valid, use_cache=False)
        return self.logits(output.last_hidden_state[:, -tokens.shape[1] :])

    def source_attention(self, tokens: Tensor, encoded: EncoderOutput) -> list[Tensor]:
        details = {"use_cache": False, "output_attentions": True}
        output = self.run(self.with_prompt(tokens), encoded.states, encoded.valid, **details)
        return [own[:, :, -tokens.shape[1] :] for own in output.cross_attentions]

    def scorer(self, encoded: EncoderOutput) -> "_CachedScorer":
        return _CachedScorer(self, encoded)


class _CachedScorer:
    """transformers' key/value cache has a row for each hypothesis."""

    def __init__(self, decoder: PromptedTranslator, encoded: EncoderOutput) -> None:
        transformers = import_transformers()
        self._decoder, self._states, self._mask = decoder, encoded.states, encoded.valid
        self._caches = transformers.DynamicCache(), transformers.DynamicCache()
        # transformers has renamed this argument within the versions that espst allows.
        known = inspect.signature(decoder.translator.model.decoder.forward).parameters
        name = "cache" if "cache" in known else "past_key_values"
        self._cache, self._grid = (
            {name: transformers.EncoderDecoderCache(*self._caches)},
            torch.Size(),
        )

    def score(self, tokens: Tensor) -> Tensor:
        decoder, column = self._decoder, tokens.reshape(-1, 1)
        ids = (
            decoder.translator.model.output.rows[column]
            if self._grid
            else decoder.with_prompt(column)
        )
        self._grid = tokens.shape
        output = decoder.run(ids, self._states, self._mask, use_cache=True, **self._cache)
        logits = decoder.logits(output.last_hidden_state[:, -1])
        return logits.float().log_softmax(dim=1).view(*tokens.shape, -1)

    def select(self, selection: BeamSelection) -> None:
        rows = (selection.utterances[:, None] * self._grid[1] + selection.parents).flatten()
        self._caches[0].reorder_cache(rows)
        if selection.parents.shape != self._grid:  # or else each row keeps its source
            self._caches[1].reorder_cache(rows)
            self._states, self._mask = self._states[rows], self._mask[rows]
