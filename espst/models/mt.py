"""The text translation (MT) model."""

import torch
from torch import Tensor

from espst.data.batch import Batch
from espst.models.options import MtOptions
from espst.models.seq2seq import Counts, Parts, Statistics
from espst.models.translator import Translator, tie
from espst.nets.encoder_output import EncoderOutput


class MtModel(Translator):
    """A text-to-text translation model. `features` is the size of the source vocabulary."""

    task = "mt"
    options_class = MtOptions

    def __init__(
        self, features: int, tokens: int, options: MtOptions, family: str | None = None
    ) -> None:
        super().__init__(tokens, options.network, family)
        self.options, self.translation = options, options.translation
        self.multilingual = options.multilingual
        encoder, source_table = self.network.add_text_encoder(self, features)
        decoder = self.network.add_decoder(self, tokens)
        self.parts = Parts(encoder=encoder, decoder=decoder, target_ctc=self.add_target_ctc())
        self.network.add_intermediate_ctc(encoder, None)
        self.network.initialise(self)
        if options.tie_src_tgt_embedding:
            tie(source_table, self.own_decoder.table, "tie-src-tgt-embedding")
        self.tie_output()

    def encode(self, batch: Batch) -> EncoderOutput:
        tokens, lengths = self.noisy(batch.source)
        if self.multilingual:
            tokens = torch.cat([batch.target.values[:, :1], tokens[:, 1:]], dim=1)
        return self.parts.encoder(tokens, lengths)

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        counts = totals["utterances"], totals["tokens"]
        loss, statistics = self.translation_losses(batch, self.encode(batch), counts)
        nll = self.network.per_token(statistics["loss_att"], *counts)
        return loss, {"acc": statistics["acc"], "nll": nll}

    def reported(self, transcribed: bool) -> list[str]:
        return ["loss", "acc", "ppl"]
