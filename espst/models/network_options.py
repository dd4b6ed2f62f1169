"""The options of each family of network. This module does not import torch."""

import re
from dataclasses import dataclass

from espst.base.arguments import split_arguments
from espst.base.errors import InputError
from espst.base.options import ignored, internal, option, unsupported
from espst.pretrained.options import PretrainedOptions

_INITS = ("pytorch", "xavier_uniform", "xavier_normal", "kaiming_uniform", "kaiming_normal")
_ETYPES = tuple(
    f"{front}{direction}{cell}{projection}"
    for front in ("", "vgg")
    for cell in ("lstm", "gru")
    for projection in ("", "p")
    for direction in ("", "b")
)
_ATYPES = (
    *("noatt", "dot", "add", "location", "coverage", "coverage_location", "location2d"),
    *("location_recurrent", "multi_head_dot", "multi_head_add", "multi_head_loc"),
    "multi_head_multi_res_loc",
)
_NO_LIGHTWEIGHT = "there are no lightweight convolutions"

# By a word in ESPnet1's names for them.
_MISSING_MODELS = {
    "transducer": "transducer",
    "maskctc": "Mask-CTC model",
    "mulenc": "multi-encoder model",
    "_mix": "multi-speaker model",
    "chainer_backend": "Chainer model",
}


@dataclass(frozen=True, kw_only=True)
class TransformerOptions:
    """Transformer and Conformer"""

    transformer_input_layer: str = option(
        "what reads speech; conv2d_light has thin convolutions, and embed takes a column of ids",
        "conv2d",
        choices=("conv2d", "conv2d_light", "linear", "embed"),
    )
    subsampling_channels: int | None = option(
        "channels of the input convolutions, by default adim; "
        "in conv2d_light by default 32, and the first has half",
        None,
        low=1,
    )
    transformer_attn_dropout_rate: float | None = option(
        "dropout on attention weights; by default dropout-rate", None, low=0, high=1
    )
    transformer_init: str = option("how weights are first drawn", "pytorch", choices=_INITS)
    small_embeddings: bool = option(
        "start the decoders' token embeddings at the scale of the positional encoding", False
    )
    src_ngram_buckets: int = option(
        "a translator of letters also embeds their n-grams, in a table of this many rows",
        0,
        low=0,
        high=10_000_000,
    )
    transformer_length_normalized_loss: bool = option(
        "average attention losses over tokens rather than utterances", True
    )
    pretrained_encoder: str | None = option(
        "a speech encoder, by its name on the hub or its folder, as the input layer",
        None,
        bare=True,
    )
    pretrained_layers: int | None = option("how many of its layers; by default all", None, low=1)
    pretrained_settings: str = internal("")  # its architecture as JSON, which model.json keeps
    attention_window: int | None = option(
        "the speech encoder attends only this many of its frames to each side", None, low=0
    )
    stochastic_depth_rate: float = option(
        "chance that training skips an encoder's last layer; earlier ones are skipped less",
        0.0,
        low=0,
        high=0.9,
    )
    intermediate_ctc_layer: str = option("layers that also feed CTC, such as 3,6", "", bare=True)
    intermediate_ctc_weight: float = option(
        "their mean loss's share of the transcript's, taken from the decoder's or else from CTC's",
        0.0,
        low=0,
        high=1,
    )
    self_conditioning: bool = option("those layers pass CTC's posteriors on to the next", False)

    transformer_decoder_selfattn_layer_type: str = unsupported("selfattn")
    wshare: int = ignored(4, _NO_LIGHTWEIGHT)
    ldconv_encoder_kernel_length: str = ignored(
        "21_23_25_27_29_31_33_35_37_39_41_43", _NO_LIGHTWEIGHT
    )
    ldconv_decoder_kernel_length: str = ignored("11_13_15_17_19_21", _NO_LIGHTWEIGHT)
    ldconv_usebias: bool = ignored(False, _NO_LIGHTWEIGHT)

    def __post_init__(self) -> None:
        layers = self.intermediate_ctc_layer
        if layers and not re.fullmatch(r"[1-9]\d{0,3}(, ?[1-9]\d{0,3})*", layers):
            raise InputError(f"intermediate-ctc-layer: expected layers such as 3,6, not {layers!r}")

    def without_effect(self, task: str) -> list[str]:
        """Name the flags that are set, and that lack another to work with."""
        layers, weight = self.intermediate_ctc_layer, self.intermediate_ctc_weight
        idle = {
            "intermediate-ctc-layer alone": layers and not (weight or self.self_conditioning),
            "intermediate-ctc-weight without intermediate-ctc-layer": weight and not layers,
            "self-conditioning without intermediate-ctc-layer": self.self_conditioning
            and not layers,
            "pretrained-layers alone": self.pretrained_layers and not self.pretrained_encoder,
            "attention-window on text": self.attention_window is not None and task == "mt",
            "pretrained-encoder on text": self.pretrained_encoder and task == "mt",
        }
        return [name for name in idle if idle[name]]

    @property
    def intermediate_layers(self) -> set[int]:
        return {int(word) for word in self.intermediate_ctc_layer.split(",") if word}


@dataclass(frozen=True, kw_only=True)
class ConformerOptions:
    """Conformer and E-Branchformer"""

    # ESPnet1 rewrites the next two with `legacy_` in front, and may store them so.
    transformer_encoder_pos_enc_layer_type: str = option(
        "positions", "abs_pos", choices=("abs_pos", "scaled_abs_pos", "rel_pos", "legacy_rel_pos")
    )
    transformer_encoder_selfattn_layer_type: str = option(
        "self-attention; relative positions need a relative one",
        "selfattn",
        choices=("selfattn", "rel_selfattn", "legacy_rel_selfattn"),
    )
    rel_pos_type: str = option(
        "relative positions; choose latest for a new model", "legacy", choices=("legacy", "latest")
    )
    zero_triu: bool = option("in ASR with latest: no positional term for later frames", False)
    transformer_encoder_activation_type: str = option(
        "the encoder's activation", "swish", choices=("relu", "hardtanh", "selu", "swish")
    )
    macaron_style: bool = option("put a second feed-forward layer before the attention", False)
    use_cnn_module: bool = option("add the convolution module", False)
    cnn_module_kernel: int = option("its width in frames, an odd number", 31, low=1)
    cgmlp_units: int | None = option(
        "units of the E-Branchformer's gated branch; by default 4 adim", None, low=2, high=100_000
    )

    def __post_init__(self) -> None:
        if self.use_cnn_module and self.cnn_module_kernel % 2 == 0:
            raise InputError(f"cnn-module-kernel must be odd, not {self.cnn_module_kernel}")


@dataclass(frozen=True, kw_only=True)
class RnnOptions:
    """RNN"""

    etype: str = option("the encoder", "blstmp", choices=_ETYPES)
    eprojs: int = option("width of the encoder's projections", 320, low=1, high=100_000)
    subsample: str = option(
        "strides of the input and of each layer, such as 1_2_2; for etypes with p and no vgg", "1"
    )
    atype: str = option("the attention", "dot", choices=_ATYPES)
    awin: int = option("earlier steps that location2d sees", 5, low=1)
    aconv_chans: int = option("filters of the location attentions, which need it set", -1)
    aconv_filts: int = option("frames that those reach on each side", 100, low=0)
    dtype: str = option("the decoder's cells", "lstm", choices=("lstm", "gru"))
    dropout_rate_decoder: float = option("dropout in the decoder", 0.0, low=0, high=1)
    context_residual: bool = option("the output layer also sees the attention's context", False)
    sampling_probability: float = option(
        "chance that a training step reads the decoder's own choices", 0.0, low=0, high=1
    )
    sampling_ramp_iters: int = option("updates over which that chance rises from 0", 0, low=0)
    lsm_type: str = option(
        "unigram smooths labels by the tokens' frequencies; otherwise they are not smoothed",
        "",
        choices=("", "unigram"),
        bare=True,
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[1-9]\d*(_[1-9]\d*)*", self.subsample):
            raise InputError(f"subsample: expected strides such as 1_2_2, not {self.subsample!r}")
        if "loc" in self.atype and self.aconv_chans < 1:
            raise InputError(f"atype {self.atype} needs aconv-chans; 10 is usual")


def _refuse_missing_model(name: str) -> None:
    for word, kind in _MISSING_MODELS.items():
        if name.startswith("espnet.") and word in name:
            raise ValueError(
                f"espst does not have the model {name}, or any {kind}; "
                "use a config for rnn, transformer or conformer"
            )


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    """Model"""

    model_module: str = option(
        "rnn, transformer, conformer, e_branchformer, ESPnet1's name for one, "
        "a family that a package registers, or your own package.module:Class",
        "rnn",
        free=True,
        check=_refuse_missing_model,
    )
    model_args: tuple[str, ...] = option(
        "settings for your own class, as NAME=VALUE or a mapping", (), split=split_arguments
    )
    adim: int = option("width of a Transformer, or of an RNN's attention", 320, low=1, high=100_000)
    aheads: int = option("attention heads", 4, low=1)
    elayers: int = option("encoder layers", 4, low=1, high=1000)
    eunits: int = option(
        "the encoder's feed-forward or recurrent units", 300, low=1, high=100_000, aliases=("-u",)
    )
    dlayers: int = option("decoder layers; 0 suits only pure CTC", 1, low=0, high=1000)
    dunits: int = option("the decoder's feed-forward or recurrent units", 320, low=1, high=100_000)
    dropout_rate: float = option("dropout", 0.0, low=0, high=1)
    lsm_weight: float = option("label smoothing", 0.0, low=0, high=0.99)
    transformer: TransformerOptions
    conformer: ConformerOptions
    rnn: RnnOptions
    pretrained: PretrainedOptions

    sym_space: str = unsupported("<space>")
    sym_blank: str = unsupported("<blank>")

    def __post_init__(self) -> None:
        if max(self.transformer.intermediate_layers, default=0) > self.elayers:
            raise InputError(f"intermediate-ctc-layer: name layers up to elayers, {self.elayers}")

    def reads_ids(self, task: str, family: str) -> bool:
        """Say whether the encoder's input is discrete."""
        embeds = self.transformer.transformer_input_layer == "embed" and family != "rnn"
        return embeds or task == "mt"
