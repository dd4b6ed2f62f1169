"""Speech recognition by CTC, attention, or both (Watanabe et al., 2017)."""

from torch import Tensor

from espst.data.batch import Batch
from espst.models.options import AsrOptions
from espst.models.seq2seq import Counts, Parts, Seq2Seq, Statistics, hybrid_loss
from espst.nets.ctc import Ctc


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
        dropout = options.network.dropout_rate
        self.ctc = Ctc(network.width, tokens, dropout) if both or alpha > 0 else None
        decoder = network.add_decoder(self, tokens) if both or alpha < 1 else None
        decoder = decoder if alpha < 1 else None
        ctc = self.ctc if alpha > 0 else None
        self.parts = Parts(encoder=encoder, decoder=decoder, recogniser=decoder, ctc=ctc)
        network.initialise(self)

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        counts = totals["utterances"], totals["tokens"]
        statistics = self.recognition_losses(self.encode(batch), batch.target, counts)
        return hybrid_loss(statistics, self.options.mtlalpha), statistics

    def reported(self, transcribed: bool) -> list[str]:
        ctc, attention = self.parts.ctc is not None, self.parts.decoder is not None
        return ["loss", *["loss_ctc"] * ctc, *["loss_att", "acc"] * attention]
