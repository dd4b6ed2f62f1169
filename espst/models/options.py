"""The options that shape a model. This module does not import torch."""

from dataclasses import dataclass

from espst.base.errors import InputError
from espst.base.options import inert, option, unsupported

ST_TRANSFORMER = "espnet.nets.pytorch_backend.e2e_st_transformer:E2E"

_INITS = ("pytorch", "xavier_uniform", "xavier_normal", "kaiming_uniform", "kaiming_normal")


@dataclass(frozen=True, kw_only=True)
class TransformerOptions:
    """Transformer"""

    adim: int = option("width of the model", 320, low=1)
    aheads: int = option("attention heads", 4, low=1)
    elayers: int = option("encoder layers", 4, low=1)
    eunits: int = option("width of the encoder's feed-forward layers", 300, low=1, aliases=("-u",))
    dlayers: int = option("decoder layers", 1, low=1)
    dunits: int = option("width of the decoder's feed-forward layers", 320, low=1)
    subsampling_channels: int | None = option(
        "channels of the two input convolutions; by default adim", None, low=1
    )
    dropout_rate: float = option("dropout", 0.0, low=0, high=1)
    transformer_attn_dropout_rate: float | None = option(
        "dropout on attention weights; by default dropout-rate", None, low=0, high=1
    )
    transformer_init: str = option("how weights are first drawn", "pytorch", choices=_INITS)
    small_embeddings: bool = option(
        "start the decoders' token embeddings at the scale of the positional encoding", False
    )

    transformer_input_layer: str = unsupported("conv2d")
    transformer_encoder_selfattn_layer_type: str = unsupported("selfattn")
    transformer_decoder_selfattn_layer_type: str = unsupported("selfattn")
    stochastic_depth_rate: float = unsupported(0.0)
    intermediate_ctc_weight: float = unsupported(0.0)
    intermediate_ctc_layer: str = unsupported("")
    self_conditioning: bool = unsupported(False)
    # These configure the lightweight convolutions, which the layer types above refuse.
    wshare: int = inert(4)
    ldconv_encoder_kernel_length: str = inert("21_23_25_27_29_31_33_35_37_39_41_43")
    ldconv_decoder_kernel_length: str = inert("11_13_15_17_19_21")
    ldconv_usebias: bool = inert(False)

    def __post_init__(self) -> None:
        if self.adim % self.aheads:
            raise InputError(f"adim ({self.adim}) must be a multiple of aheads ({self.aheads})")


@dataclass(frozen=True, kw_only=True)
class StOptions:
    """Model and loss: (1 - asr - mt) ST + asr (mtlalpha CTC + (1 - mtlalpha) ASR) + mt MT"""

    model_module: str = option(
        "the kind of model", choices=(ST_TRANSFORMER, "transformer"), free=True
    )
    asr_weight: float = option("weight of recognising the transcript", 0.0, low=0, high=1)
    mtlalpha: float = option("CTC's share of that weight", 0.0, low=0, high=1)
    mt_weight: float = option("weight of translating the transcript", 0.0, low=0, high=1)
    lsm_weight: float = option("label smoothing", 0.0, low=0, high=0.99)
    transformer_length_normalized_loss: bool = option(
        "average attention losses over tokens rather than utterances", True
    )
    network: TransformerOptions

    multilingual: bool = unsupported(False)
    replace_sos: bool = unsupported(False)
    sym_space: str = unsupported("<space>")
    sym_blank: str = unsupported("<blank>")

    def __post_init__(self) -> None:
        if self.asr_weight + self.mt_weight >= 1:
            raise InputError(
                "asr-weight and mt-weight leave no weight for ST; keep their sum below 1"
            )
