"""Text translation."""

import torch
from torch import Tensor, nn

from espst.base.errors import InputError
from espst.data.batch import Batch
from espst.models.options import MtOptions
from espst.models.seq2seq import Counts, Parts, Seq2Seq, Statistics
from espst.nets.encoded import Encoded


class MtModel(Seq2Seq):
    """Translates a source of `features` kinds of token."""

    task = "mt"
    options_class = MtOptions

    def __init__(
        self, features: int, tokens: int, options: MtOptions, family: str | None = None
    ) -> None:
        super().__init__(tokens, options.network, family)
        self.options = options
        self.multilingual = options.multilingual
        encoder, source_table = self.network.add_text_encoder(self, features)
        decoder = self.network.add_decoder(self, tokens)
        self.parts = Parts(encoder=encoder, decoder=decoder)
        self.network.initialise(self)
        if options.tie_src_tgt_embedding:
            tie(source_table, decoder.table, "tie-src-tgt-embedding")
        if options.tie_classifier:
            tie(decoder.output_layer, decoder.table, "tie-classifier")

    def encode(self, batch: Batch) -> Encoded:
        tokens, lengths = batch.source
        if self.multilingual:
            tokens = torch.cat([batch.target.values[:, :1], tokens[:, 1:]], dim=1)
        return self.parts.encoder(tokens, lengths)

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        assert self.parts.decoder is not None
        counts = totals["utterances"], totals["tokens"]
        expected = self.teacher_forcing(batch)
        loss, acc = self.attention_loss(self.parts.decoder, self.encode(batch), expected, counts)
        return loss, {"acc": acc, "nll": self.network.per_token(loss, *counts)}

    def reported(self, transcribed: bool) -> list[str]:
        return ["loss", "acc", "ppl"]


def tie(module: nn.Embedding | nn.Linear, table: nn.Embedding, flag: str) -> None:
    if module.weight.shape != table.weight.shape:
        raise InputError(
            f"{flag} needs one shape, and finds {list(module.weight.shape)} and "
            f"{list(table.weight.shape)}; make the vocabularies and widths equal, or remove it"
        )
    module.weight = table.weight
