"""The families of encoder-decoder. Each builds a model's parts, under ESPnet1's names."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from espst.base.errors import InputError
from espst.base.options import changed
from espst.models.network_options import NetworkOptions
from espst.nets import initialise
from espst.nets.conformer import ConformerEncoder, ConformerShape
from espst.nets.embedding import InputLayer, LinearInput, TokenEmbedding
from espst.nets.encoded import AnyEncoder
from espst.nets.losses import TeacherForcing, prior_loss, smoothed_loss
from espst.nets.positions import NoPositions, PositionalEncoding, ScaledPositionalEncoding
from espst.nets.rnn_attention import AttentionShape, make_attention
from espst.nets.rnn_decoder import RnnDecoder, RnnDecoderShape
from espst.nets.rnn_encoder import RnnEncoder, RnnEncoderShape, RnnTextEncoder
from espst.nets.subsampling import Conv2dSubsampling
from espst.nets.transformer import Decoder, Encoder, StackShape
from espst.search.endings import Minimum

AnyDecoder = Decoder | RnnDecoder


@dataclass
class Network(ABC):
    """The `add_` methods put a part into `model`, with `suffix` on its name, and return it."""

    options: NetworkOptions
    task: str

    @property
    @abstractmethod
    def width(self) -> int:
        """The width of the encoder's output."""

    @property
    @abstractmethod
    def minimum(self) -> Minimum:
        """How ESPnet1's search for this family reads `minlenratio`."""

    @abstractmethod
    def unused_options(self) -> list[str]:
        """Name the flags that are set and that have no effect on this family."""

    @abstractmethod
    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder: ...

    @abstractmethod
    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]: ...

    @abstractmethod
    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder: ...

    @abstractmethod
    def initialise(self, model: nn.Module) -> None: ...

    @abstractmethod
    def loss(
        self, logits: Tensor, expected: TeacherForcing, utterances: int, tokens: int
    ) -> Tensor:
        """Return a batch's share of the decoder's loss, in an update with these counts."""

    @abstractmethod
    def per_token(self, loss: Tensor, utterances: int, tokens: int) -> Tensor:
        """Turn such a share into its share of the mean over tokens."""


class TransformerNetwork(Network):
    minimum = Minimum.TRANSFORMER
    relu_input = True

    def __init__(self, options: NetworkOptions, task: str) -> None:
        super().__init__(options, task)
        if options.adim % options.aheads:
            raise InputError(
                f"adim ({options.adim}) must be a multiple of aheads ({options.aheads})"
            )

    @property
    def width(self) -> int:
        return self.options.adim

    def unused_options(self) -> list[str]:
        return [flag.key for flag in changed(self.options.rnn) + changed(self.options.conformer)]

    def shape(self, layers: int, hidden: int) -> StackShape:
        options = self.options
        attention_dropout = options.transformer.transformer_attn_dropout_rate
        return StackShape(
            layers=layers,
            width=options.adim,
            heads=options.aheads,
            hidden=hidden,
            dropout=options.dropout_rate,
            attention_dropout=options.dropout_rate
            if attention_dropout is None
            else attention_dropout,
        )

    def positions(self) -> PositionalEncoding:
        return PositionalEncoding(self.width, self.options.dropout_rate)

    def encoder(self, embed: InputLayer) -> Encoder:
        if self.options.conformer.transformer_encoder_selfattn_layer_type != "selfattn":
            raise InputError("only a Conformer has rel_selfattn; give --model-module conformer")
        return Encoder(embed, self.shape(self.options.elayers, self.options.eunits))

    def _speech_input(self, features: int) -> InputLayer:
        chosen = self.options.transformer
        if chosen.transformer_input_layer == "embed":
            return TokenEmbedding(features, self.positions())
        if chosen.transformer_input_layer == "linear":
            return LinearInput(
                features, self.positions(), self.options.dropout_rate, self.relu_input
            )
        if features < Conv2dSubsampling.min_frames:
            raise InputError(
                f"the features have {features} dimensions and conv2d needs 7; "
                "give --transformer-input-layer linear"
            )
        return Conv2dSubsampling(
            features, chosen.subsampling_channels or self.width, self.positions()
        )

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        model.add_module("encoder", encoder := self.encoder(self._speech_input(features)))
        return encoder

    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]:
        if suffix:  # beside a speech encoder it is a plain Transformer, of the decoder's size
            embed = TokenEmbedding(tokens, TransformerNetwork.positions(self), padding=0)
            encoder = Encoder(embed, self.shape(self.options.dlayers, self.options.dunits))
        else:
            encoder = self.encoder(embed := TokenEmbedding(tokens, self.positions()))
        model.add_module(f"encoder{suffix}", encoder)
        return encoder, embed.table

    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder:
        decoder = Decoder(tokens, self.shape(self.options.dlayers, self.options.dunits))
        model.add_module(f"decoder{suffix}", decoder)
        return decoder

    def initialise(self, model: nn.Module) -> None:
        initialise.initialise(model, self.options.transformer.transformer_init)
        all_small = self.options.transformer.small_embeddings or self.task == "mt"
        for name, module in model.named_modules():
            if isinstance(module, nn.Embedding) and (all_small or name.startswith("encoder_mt")):
                initialise.initialise_to_unit_scale(module)

    def loss(
        self, logits: Tensor, expected: TeacherForcing, utterances: int, tokens: int
    ) -> Tensor:
        by_token = self.options.transformer.transformer_length_normalized_loss
        total = smoothed_loss(logits, expected, self.options.lsm_weight)
        return total / (tokens if by_token else utterances)

    def per_token(self, loss: Tensor, utterances: int, tokens: int) -> Tensor:
        by_token = self.options.transformer.transformer_length_normalized_loss
        return loss if by_token else loss * utterances / tokens


class ConformerNetwork(TransformerNetwork):
    relu_input = False

    def __init__(self, options: NetworkOptions, task: str) -> None:
        super().__init__(options, task)
        chosen = options.conformer
        self._positions = chosen.transformer_encoder_pos_enc_layer_type
        self._relative = "rel" in self._positions
        if self._relative != ("rel" in chosen.transformer_encoder_selfattn_layer_type):
            raise InputError(
                "transformer-encoder-pos-enc-layer-type rel_pos and "
                "transformer-encoder-selfattn-layer-type rel_selfattn go together; "
                "give both or neither"
            )
        self._latest = self._positions == "rel_pos" and chosen.rel_pos_type == "latest"
        self._past_only = chosen.zero_triu and self._latest and task == "asr"

    def unused_options(self) -> list[str]:
        unused = [flag.key for flag in changed(self.options.rnn)]
        return unused + ["zero-triu"] * (self.options.conformer.zero_triu and not self._past_only)

    def positions(self) -> PositionalEncoding:
        if self._relative:
            return NoPositions(self.width, self.options.dropout_rate, scale=self.width**0.5)
        if self._positions == "scaled_abs_pos":
            return ScaledPositionalEncoding(self.width, self.options.dropout_rate)
        return super().positions()

    def encoder(self, embed: InputLayer) -> Encoder:
        chosen = self.options.conformer
        shape = ConformerShape(
            stack=self.shape(self.options.elayers, self.options.eunits),
            activation=chosen.transformer_encoder_activation_type,
            macaron=chosen.macaron_style,
            kernel=chosen.cnn_module_kernel if chosen.use_cnn_module else None,
            relative="latest" if self._latest else "legacy" if self._relative else None,
            past_only=self._past_only,
        )
        return ConformerEncoder(embed, shape)


class RnnNetwork(Network):
    """`prior` is the distribution (vocabulary,) towards which labels are smoothed, if any."""

    minimum = Minimum.RNN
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
            layers=options.dlayers,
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
        self, logits: Tensor, expected: TeacherForcing, utterances: int, tokens: int
    ) -> Tensor:
        """ESPnet1's scale: the mean over tokens, times the mean length less the end symbol."""
        loss = smoothed_loss(logits, expected, 0.0) * (1 / utterances - 1 / tokens)
        if self.prior is None:
            return loss
        return loss.lerp(
            prior_loss(logits, expected, self.prior) / utterances, self.options.lsm_weight
        )

    def per_token(self, loss: Tensor, utterances: int, tokens: int) -> Tensor:
        return loss * utterances / max(tokens - utterances, 1)


FAMILIES: dict[str, type[Network]] = {
    "transformer": TransformerNetwork,
    "conformer": ConformerNetwork,
    "rnn": RnnNetwork,
}
