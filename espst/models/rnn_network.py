"""The RNN model family: recurrent encoders with an attention decoder."""

from torch import Tensor, nn

from espst.base.options import changed
from espst.models.networks import AnyDecoder, Network
from espst.nets import initialise
from espst.nets.encoder_output import AnyEncoder
from espst.nets.losses import TeacherForcing, prior_loss, smoothed_loss
from espst.nets.rnn_attention import AttentionShape, make_attention
from espst.nets.rnn_decoder import RnnDecoder, RnnDecoderShape
from espst.nets.rnn_encoder import RnnEncoder, RnnEncoderShape, RnnTextEncoder
from espst.search.hypotheses import MinLengthRule


class RnnNetwork(Network):
    """Builds RNN models. `prior` is the label-smoothing distribution (vocabulary,), if any."""

    min_length_rule = MinLengthRule.RNN
    prior: Tensor | None = None

    @property
    def width(self) -> int:
        return self.options.rnn.eprojs

    def unused_options(self) -> list[str]:
        options = self.options
        unused = [flag.key for flag in changed(options.transformer) + changed(options.conformer)]
        unsmoothed = options.lsm_weight > 0 and not options.rnn.lsm_type
        return unused + ["lsm-weight (without lsm-type)"] * unsmoothed

    def _encoder(self, inputs: int, subsample: str) -> RnnEncoder:
        options, etype = self.options, self.options.rnn.etype
        strided = etype.endswith("p") and not etype.startswith("vgg")
        strides = [int(word) for word in subsample.split("_")] if strided else []
        shape = RnnEncoderShape(
            etype=etype,
            layers=options.elayers,
            units=options.eunits,
            width=self.width,
            dropout=options.dropout_rate,
            strides=(strides + [1] * (options.elayers + 1))[: options.elayers + 1],
        )
        return RnnEncoder(inputs, shape)

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        model.add_module("enc", encoder := self._encoder(features, self.options.rnn.subsample))
        return encoder

    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]:
        units = self.options.eunits
        model.add_module(f"embed{suffix}", table := nn.Embedding(tokens, units, padding_idx=0))
        model.add_module(f"dropout{suffix}", dropout := nn.Dropout(self.options.dropout_rate))
        model.add_module(f"enc{suffix}", encoder := self._encoder(units, "1"))
        return RnnTextEncoder(table, dropout, encoder), table

    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder:
        options, rnn = self.options, self.options.rnn
        attention = AttentionShape(
            atype=rnn.atype,
            width=self.width,
            units=options.dunits,
            inner=options.adim,
            heads=options.aheads,
            channels=rnn.aconv_chans,
            reach=rnn.aconv_filts,
            window=rnn.awin,
        )
        shape = RnnDecoderShape(
            lstm=rnn.dtype == "lstm",
            layers=max(options.dlayers, 1),  # ESPnet1 stores one even for pure CTC
            units=options.dunits,
            width=self.width,
            dropout=rnn.dropout_rate_decoder,
            context_residual=rnn.context_residual,
        )
        decoder = RnnDecoder(tokens, make_attention(attention), shape)
        model.add_module(f"att{suffix}", decoder.att)  # ESPnet1 stores it under both names
        model.add_module(f"dec{suffix}", decoder)
        return decoder

    def initialise(self, model: nn.Module) -> None:
        if self.task == "mt":
            initialise.initialise_uniformly(model)
        else:
            initialise.initialise_by_fan_in(model)

    def loss(
        self, logits: Tensor, expected: TeacherForcing, utterances: float, tokens: float
    ) -> Tensor:
        loss = self.mean(smoothed_loss(logits, expected, 0.0), utterances, tokens)
        if self.prior is None:
            return loss
        smoothing = prior_loss(logits, expected, self.prior) / utterances
        return loss.lerp(smoothing, self.options.lsm_weight)

    def mean(self, total: Tensor, utterances: float, tokens: float) -> Tensor:
        """ESPnet1's scale: the mean over tokens, times the mean length less the end symbol."""
        return total * (1 / utterances - 1 / tokens)
