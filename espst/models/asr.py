"""Speech recognition by CTC, attention, or both (Watanabe et al., 2017)."""

from torch import Tensor

from espst.data.batch import Batch
from espst.models.options import AsrOptions
from espst.models.seq2seq import Counts, Parts, Seq2Seq, Statistics


class AsrModel(Seq2Seq):
    task = "asr"
    options_class = AsrOptions

    def __init__(
        self, features: int, tokens: int, options: AsrOptions, family: str | None = None
    ) -> None:
        super().__init__(tokens, options.network, family)
        self.options = options
        network = self.network
        encoder = network.add_speech_encoder(self, features)
        # ESPnet1's RNN stores both branches, even one that it never trains.
        both, alpha = self.family == "rnn", options.mtlalpha
        self.ctc = network.ctc(tokens) if both or alpha > 0 else None
        decoder = network.add_decoder(self, tokens) if both or alpha < 1 else None
        decoder = decoder if alpha < 1 else None
        ctc = self.ctc if alpha > 0 else None
        network.add_intermediate_ctc(encoder, ctc)
        self.parts = Parts(
            encoder=encoder, decoder=decoder, asr_decoder=decoder, ctc=ctc, target_ctc=ctc
        )
        network.initialise(self)

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        counts = totals["utterances"], totals["tokens"]
        encoded = self.encode(batch)
        return self.recognition_losses(encoded, batch.target, counts, self.options.mtlalpha)

    def reported(self, transcribed: bool) -> list[str]:
        ctc, attention = self.parts.ctc is not None, self.parts.decoder is not None
        return ["loss", *["loss_ctc"] * ctc, *["loss_att", "acc"] * attention]
