"""The families with a Transformer decoder: Transformer, Conformer and E-Branchformer."""

import functools
from dataclasses import replace

from torch import Tensor, nn

from espst.base.errors import InputError
from espst.base.options import changed
from espst.models.network_options import NetworkOptions
from espst.models.networks import AnyDecoder, Network
from espst.nets import initialise
from espst.nets.conformer import ConformerEncoder, ConformerShape
from espst.nets.e_branchformer import CgMlp, EBranchformerLayer
from espst.nets.embedding import InputLayer, LinearInput, NgramEmbedding, NoInput, TokenEmbedding
from espst.nets.encoder import Encoder
from espst.nets.encoder_output import AnyEncoder
from espst.nets.losses import TeacherForcing, smoothed_loss
from espst.nets.positions import NoPositions, PositionalEncoding, ScaledPositionalEncoding
from espst.nets.subsampling import Conv2dSubsampling
from espst.nets.transformer import Decoder, StackShape
from espst.pretrained.encoder import FRAME, PretrainedInput
from espst.search.hypotheses import MinLengthRule

_LIGHT_CHANNELS = 32


def require_samples(features: int, reader: str) -> None:
    if features != FRAME:
        raise InputError(
            f"{reader} reads samples; make the features with `espst make_waveforms`, "
            "or for sound files preprocess by `type: waveform`"
        )


class TransformerNetwork(Network):
    min_length_rule = MinLengthRule.TRANSFORMER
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
        options = self.options
        foreign = changed(options.rnn) + changed(options.conformer)
        return [flag.key for flag in foreign] + options.transformer.without_effect(self.task)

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

    def encoder_shape(self, layers: int) -> StackShape:
        rate = self.options.transformer.stochastic_depth_rate
        return replace(self.shape(layers, self.options.eunits), stochastic_depth=rate)

    def positions(self) -> PositionalEncoding:
        return PositionalEncoding(self.width, self.options.dropout_rate)

    def encoder(self, embed: InputLayer, layers: int) -> Encoder:
        if self.options.conformer.transformer_encoder_selfattn_layer_type != "selfattn":
            raise InputError("only a Conformer has rel_selfattn; give --model-module conformer")
        return Encoder(embed, self.encoder_shape(layers))

    def _speech_input(self, features: int) -> InputLayer:
        chosen = self.options.transformer
        if chosen.pretrained_encoder:
            require_samples(features, "pretrained-encoder")
            tuning = self.options.pretrained.tuning
            return PretrainedInput(chosen.pretrained_settings, tuning, self.positions())
        if chosen.transformer_input_layer == "embed":
            return TokenEmbedding(features, self.positions())
        if chosen.transformer_input_layer == "linear":
            dropout = self.options.dropout_rate
            return LinearInput(features, self.positions(), dropout, self.relu_input)
        if features < Conv2dSubsampling.min_frames:
            raise InputError(
                f"the features have {features} dimensions and conv2d needs 7; "
                "give --transformer-input-layer linear"
            )
        light = chosen.transformer_input_layer == "conv2d_light"
        second = chosen.subsampling_channels or (_LIGHT_CHANNELS if light else self.width)
        first = -(-second // 2) if light else second
        return Conv2dSubsampling(features, (first, second), self.positions())

    def _text_input(self, tokens: int) -> TokenEmbedding:
        if buckets := self.options.transformer.src_ngram_buckets:
            return NgramEmbedding(tokens, self.positions(), buckets)
        return TokenEmbedding(tokens, self.positions())

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        encoder = self.encoder(self._speech_input(features), self.options.elayers)
        encoder.window = self.options.transformer.attention_window
        model.add_module("encoder", encoder)
        return encoder

    def add_upper_encoder(self, model: nn.Module, layers: int, tokens: int | None) -> AnyEncoder:
        embed = self._text_input(tokens) if tokens else NoInput()
        model.add_module("encoder_upper", encoder := self.encoder(embed, layers))
        return encoder

    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]:
        if suffix:  # beside a speech encoder it is a plain Transformer, of the decoder's size
            embed = TokenEmbedding(tokens, TransformerNetwork.positions(self), padding=0)
            encoder = Encoder(embed, self.shape(self.options.dlayers, self.options.dunits))
        else:
            embed = self._text_input(tokens)
            encoder = self.encoder(embed, self.options.elayers)
        model.add_module(f"encoder{suffix}", encoder)
        return encoder, embed.table

    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder:
        decoder = Decoder(tokens, self.shape(self.options.dlayers, self.options.dunits))
        model.add_module(f"decoder{suffix}", decoder)
        return decoder

    def initialise(self, model: nn.Module) -> None:
        initialise.initialise(model, self.options.transformer.transformer_init)
        all_small = self.options.transformer.small_embeddings or self.task == "mt"
        for name, module in initialise.fresh_modules(model):
            if isinstance(module, nn.Embedding) and (all_small or name.startswith("encoder_")):
                initialise.initialise_to_unit_scale(module)

    def loss(
        self, logits: Tensor, expected: TeacherForcing, utterances: float, tokens: float
    ) -> Tensor:
        total = smoothed_loss(logits, expected, self.options.lsm_weight)
        return self.mean(total, utterances, tokens)

    def mean(self, total: Tensor, utterances: float, tokens: float) -> Tensor:
        by_token = self.options.transformer.transformer_length_normalized_loss
        return total / (tokens if by_token else utterances)


class ConformerNetwork(TransformerNetwork):
    relu_input = False
    gated = False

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
        unused += self.options.transformer.without_effect(self.task)
        unused += ["cgmlp-units"] * (not self.gated and bool(self.options.conformer.cgmlp_units))
        return unused + ["zero-triu"] * (self.options.conformer.zero_triu and not self._past_only)

    def positions(self) -> PositionalEncoding:
        if self._relative:
            return NoPositions(self.width, self.options.dropout_rate, scale=self.width**0.5)
        if self._positions == "scaled_abs_pos":
            return ScaledPositionalEncoding(self.width, self.options.dropout_rate)
        return super().positions()

    def conformer_shape(self, layers: int) -> ConformerShape:
        chosen = self.options.conformer
        return ConformerShape(
            stack=self.encoder_shape(layers),
            activation=chosen.transformer_encoder_activation_type,
            macaron=chosen.macaron_style,
            kernel=chosen.cnn_module_kernel if chosen.use_cnn_module or self.gated else None,
            relative="latest" if self._latest else "legacy" if self._relative else None,
            past_only=self._past_only,
        )

    def encoder(self, embed: InputLayer, layers: int) -> Encoder:
        return ConformerEncoder(embed, self.conformer_shape(layers))


class EBranchformerNetwork(ConformerNetwork):
    gated = True

    def encoder(self, embed: InputLayer, layers: int) -> Encoder:
        chosen = self.options.conformer
        units = chosen.cgmlp_units or 4 * self.width
        if units % 2 or chosen.cnn_module_kernel % 2 == 0:
            raise InputError("an E-Branchformer needs even cgmlp-units and odd cnn-module-kernel")
        layer = functools.partial(EBranchformerLayer, units=units)
        return ConformerEncoder(embed, self.conformer_shape(layers), layer)

    def initialise(self, model: nn.Module) -> None:
        super().initialise(model)
        for module in model.modules():
            if isinstance(module, CgMlp):
                module.open_gates()
