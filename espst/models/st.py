"""Speech translation, with auxiliary ASR and MT (Inaguma et al., 2020)."""

from torch import Tensor

from espst.data.batch import Batch
from espst.models.options import StOptions
from espst.models.seq2seq import Counts, Parts, Seq2Seq, Statistics, hybrid_loss
from espst.nets.ctc import Ctc
from espst.nets.encoded import Encoded
from espst.nets.losses import TeacherForcing


class StModel(Seq2Seq):
    """One vocabulary serves both languages. A branch with no weight is not built."""

    task = "st"
    options_class = StOptions

    def __init__(
        self, features: int, tokens: int, options: StOptions, family: str | None = None
    ) -> None:
        super().__init__(tokens, options.network, family)
        self.options = options
        self.multilingual = options.multilingual
        self._has_espnet1_faults = self.family == "rnn" and not options.mend_rnn_losses
        network = self.network
        encoder = network.add_speech_encoder(self, features)
        decoder = network.add_decoder(self, tokens)
        recogniser = text_encoder = self.ctc = None
        if options.asr_weight and options.mtlalpha < 1:
            recogniser = network.add_decoder(self, tokens, "_asr")
        if options.mt_weight:
            text_encoder, _ = network.add_text_encoder(self, tokens, "_mt")
        if options.asr_weight and options.mtlalpha:
            self.ctc = Ctc(network.width, tokens, options.network.dropout_rate)
        self.parts = Parts(
            encoder=encoder,
            decoder=decoder,
            recogniser=None if self._has_espnet1_faults else recogniser,
            ctc=self.ctc,
            text_encoder=text_encoder,
        )
        network.initialise(self)

    def start_tokens(self, batch: Batch) -> Tensor | None:
        return batch.target.values[:, 0] if self.options.replace_sos else None

    def loss_counts(self, batch: Batch) -> Counts:
        transcribed = batch.source.lengths > 0
        return {
            **super().loss_counts(batch),
            "transcribed": int(transcribed.sum()),
            "asr_tokens": int((batch.source.lengths + 1)[transcribed].sum()),
            "mt_tokens": int((self.target(batch).lengths + 1)[transcribed].sum()),
        }

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        assert self.parts.decoder is not None
        encoded, expected = self.encode(batch), self.teacher_forcing(batch)
        counts = totals["utterances"], totals["tokens"]
        loss, acc = self.attention_loss(self.parts.decoder, encoded, expected, counts)
        statistics = {"loss_st": loss, "acc": acc}
        asr_weight, mt_weight = self.options.asr_weight, self.options.mt_weight
        loss = (1 - asr_weight - mt_weight) * loss
        if asr_weight and batch.source.lengths.any():
            statistics |= self._recognition(batch, encoded, totals)
            loss = loss + asr_weight * statistics["loss_asr"]
        if mt_weight and batch.source.lengths.any():
            statistics |= self._text_translation(batch, totals)
            loss = loss + mt_weight * statistics["loss_mt"]
        return loss, statistics

    def _recognition(self, batch: Batch, encoded: Encoded, totals: Counts) -> Statistics:
        rows, counts = batch.source.lengths > 0, (totals["transcribed"], totals["asr_tokens"])
        losses = self.recognition_losses(encoded.rows(rows), batch.source.rows(rows), counts)
        accuracy = {"acc_asr": losses["acc"]} if "acc" in losses else {}
        return {"loss_asr": hybrid_loss(losses, self.options.mtlalpha), **accuracy}

    def _text_translation(self, batch: Batch, totals: Counts) -> Statistics:
        assert self.parts.text_encoder is not None
        assert self.parts.decoder is not None
        source, expected, tokens = batch.source, self.teacher_forcing(batch), totals["mt_tokens"]
        rows = source.lengths > 0
        if self._has_espnet1_faults:
            expected, tokens = TeacherForcing.of(*source, self.end), totals["asr_tokens"]
            source = self.target(batch)
            source = source._replace(lengths=source.lengths.clamp(min=1))
        encoded = self.parts.text_encoder(*source.rows(rows))
        counts = totals["transcribed"], tokens
        loss, acc = self.attention_loss(self.parts.decoder, encoded, expected.rows(rows), counts)
        return {"loss_mt": loss, "acc_mt": acc}

    def remarks(self) -> list[str]:
        options, remarks = self.options, super().remarks()
        if self._has_espnet1_faults and (
            options.mt_weight or options.asr_weight * (1 - options.mtlalpha)
        ):
            remarks.append(
                "as in ESPnet1's RNN, the ASR decoder is not trained and MT runs from the "
                "translation to the transcript; give --mend-rnn-losses true for the intended losses"
            )
        return remarks

    def reported(self, transcribed: bool) -> list[str]:
        asr, mt = (transcribed and w > 0 for w in (self.options.asr_weight, self.options.mt_weight))
        present = {"loss": True, "loss_st": asr or mt, "loss_asr": asr, "loss_mt": mt, "acc": True}
        present |= {"acc_asr": asr and self.parts.recogniser is not None, "acc_mt": mt}
        return [name for name in present if present[name]]
