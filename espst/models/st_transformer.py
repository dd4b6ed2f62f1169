"""The speech translation Transformer, with auxiliary ASR and MT (Inaguma et al., 2020)."""

from collections.abc import Mapping

from torch import Tensor, nn

from espst.data.batch import Batch, Padded
from espst.models.options import StOptions, TransformerOptions
from espst.nets.ctc import Ctc, ctc_loss
from espst.nets.embedding import Conv2dSubsampling, TokenEmbedding
from espst.nets.initialise import initialise, initialise_to_unit_scale
from espst.nets.losses import TeacherForcing, count_correct, smoothed_loss
from espst.nets.transformer import CachedDecoder, Decoder, Encoded, Encoder, StackShape
from espst.search.beam import beam_search
from espst.search.endings import Hypothesis
from espst.search.options import SearchOptions

Counts = Mapping[str, int]
Statistics = dict[str, Tensor]


def _shape(options: TransformerOptions, layers: int, hidden: int) -> StackShape:
    attention_dropout = options.transformer_attn_dropout_rate
    return StackShape(
        layers=layers,
        width=options.adim,
        heads=options.aheads,
        hidden=hidden,
        dropout=options.dropout_rate,
        attention_dropout=options.dropout_rate if attention_dropout is None else attention_dropout,
    )


class StTransformer(nn.Module):
    """One vocabulary of `tokens` serves both languages. A branch with no weight is None."""

    MIN_FRAMES = Conv2dSubsampling.MIN_SIZE

    def __init__(self, features: int, tokens: int, options: StOptions) -> None:
        super().__init__()
        self.options = options
        self.end = tokens - 1
        network = options.network
        width, dropout = network.adim, network.dropout_rate
        text_shape = _shape(network, network.dlayers, network.dunits)
        front_end = Conv2dSubsampling(
            features, network.subsampling_channels or width, width, dropout
        )
        self.encoder = Encoder(front_end, _shape(network, network.elayers, network.eunits))
        self.decoder = Decoder(tokens, text_shape)
        self.decoder_asr = self.encoder_mt = self.ctc = None
        if options.asr_weight and options.mtlalpha < 1:
            self.decoder_asr = Decoder(tokens, text_shape)
        if options.mt_weight:
            self.encoder_mt = Encoder(TokenEmbedding(tokens, width, dropout, padding=0), text_shape)
        if options.asr_weight and options.mtlalpha:
            self.ctc = Ctc(width, tokens, dropout)
        initialise(self, network.transformer_init)
        for name, module in self.named_modules():
            scaled = network.small_embeddings or name.startswith("encoder_mt")
            if isinstance(module, nn.Embedding) and scaled:
                initialise_to_unit_scale(module)

    def loss_counts(self, batch: Batch) -> Counts:
        """Count what each loss is a mean over. Tokens include the end symbol."""
        transcribed = batch.source.lengths > 0
        return {
            "utterances": len(batch.ids),
            "st_tokens": int((batch.target.lengths + 1).sum()),
            "transcribed": int(transcribed.sum()),
            "asr_tokens": int((batch.source.lengths + 1)[transcribed].sum()),
            "mt_tokens": int((batch.target.lengths + 1)[transcribed].sum()),
        }

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        """Return the loss and statistics; with `totals`, this batch's share of them."""
        totals = totals or self.loss_counts(batch)
        encoded = self.encode(batch.speech)
        counts = totals["utterances"], totals["st_tokens"]
        loss_st, acc = self._attention_loss(self.decoder, encoded, batch.target, *counts)
        statistics = {"loss_st": loss_st, "acc": acc}
        asr_weight, mt_weight = self.options.asr_weight, self.options.mt_weight
        rows = batch.source.lengths > 0
        if (asr_weight or mt_weight) and rows.any():
            source = batch.source.rows(rows)
            heard = Encoded(encoded.states[rows], encoded.lengths[rows])
            statistics |= self._recognition(heard, source, totals)
            statistics |= self._text_translation(source, batch.target.rows(rows), totals)
        loss = (1 - asr_weight - mt_weight) * loss_st
        loss += asr_weight * statistics.get("loss_asr", 0) + mt_weight * statistics.get(
            "loss_mt", 0
        )
        return loss, statistics

    def _recognition(self, encoded: Encoded, source: Padded, totals: Counts) -> Statistics:
        statistics, alpha = {}, self.options.mtlalpha
        if self.decoder_asr is not None:
            counts = totals["transcribed"], totals["asr_tokens"]
            loss, acc = self._attention_loss(self.decoder_asr, encoded, source, *counts)
            statistics = {"loss_asr": (1 - alpha) * loss, "acc_asr": acc}
        if self.ctc is not None:
            loss = (
                ctc_loss(self.ctc(encoded.states), encoded.lengths, *source) / totals["transcribed"]
            )
            statistics["loss_asr"] = alpha * loss + statistics.get("loss_asr", 0)
        return statistics

    def _text_translation(self, source: Padded, target: Padded, totals: Counts) -> Statistics:
        if self.encoder_mt is None:
            return {}
        counts = totals["transcribed"], totals["mt_tokens"]
        loss, acc = self._attention_loss(self.decoder, self.encoder_mt(*source), target, *counts)
        return {"loss_mt": loss, "acc_mt": acc}

    def _attention_loss(
        self, decoder: Decoder, encoded: Encoded, text: Padded, utterances: int, tokens: int
    ) -> tuple[Tensor, Tensor]:
        """Return a decoder's loss and accuracy, as means over the given counts."""
        expected = TeacherForcing.of(*text, self.end)
        logits = decoder(expected.inputs, encoded)
        divisor = tokens if self.options.transformer_length_normalized_loss else utterances
        loss = smoothed_loss(logits, expected, self.options.lsm_weight) / divisor
        return loss, count_correct(logits, expected).double() / tokens

    def encode(self, speech: Padded) -> Encoded:
        encoded: Encoded = self.encoder(*speech)
        return encoded

    def search(
        self, encoded: Encoded, options: SearchOptions, decoder: Decoder | None = None
    ) -> list[list[Hypothesis]]:
        """Return each utterance's n-best translations, or those of another of the decoders."""
        scorer = CachedDecoder(decoder or self.decoder, encoded)
        return beam_search(scorer, encoded.lengths, self.end, options)
