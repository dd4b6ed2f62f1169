"""The options of each task's model. This module does not import torch."""

from dataclasses import dataclass

from espst.base.errors import InputError
from espst.base.options import ignored, option, unsupported
from espst.models.network_options import NetworkOptions

_MULTILINGUAL = "each translation starts with a token for its language, such as <2de>"


def _check_ctc_shares(network: NetworkOptions, mtlalpha: float) -> None:
    if mtlalpha < 1 < mtlalpha + network.transformer.intermediate_ctc_weight:
        raise InputError("mtlalpha and intermediate-ctc-weight add up to more than 1; lower one")


def _require_decoder(network: NetworkOptions) -> None:
    if not network.dlayers:
        raise InputError("dlayers 0 suits only pure CTC, which is ASR with mtlalpha 1; raise it")


@dataclass(frozen=True, kw_only=True)
class TranslationOptions:
    """The translation's loss"""

    translation_ctc_weight: float = option(
        "share of CTC on the translation, which decoding can then use", 0.0, low=0, high=0.99
    )
    src_noise: float = option(
        "share of a source text's tokens that training deletes, replaces or adds to",
        0.0,
        low=0,
        high=1,
    )
    tie_classifier: bool = option("the output layer shares the target's embedding", False)


@dataclass(frozen=True, kw_only=True)
class UpperOptions:
    """A second encoder, above the one that the transcript is predicted from"""

    upper_layers: int = option("its layers; text translation shares it", 0, low=0, high=1000)
    upper_input: str = option(
        "it reads the lower encoder's states, or the expected embeddings of CTC's tokens",
        "states",
        choices=("states", "tokens"),
    )
    ctc_compression: bool = option("it reads one position for each of CTC's spikes", False)

    def __post_init__(self) -> None:
        if self.needs_ctc and not self.upper_layers:
            raise InputError("ctc-compression and upper-input need upper-layers; 2 is usual")

    @property
    def needs_ctc(self) -> bool:
        return self.ctc_compression or self.upper_input == "tokens"


@dataclass(frozen=True, kw_only=True)
class StOptions:
    """Loss: (1 - asr - mt) ST + asr (mtlalpha CTC + (1 - mtlalpha) ASR) + mt MT"""

    network: NetworkOptions
    asr_weight: float = option("weight of recognising the transcript", 0.0, low=0, high=1)
    mtlalpha: float = option("CTC's share of that weight", 0.0, low=0, high=1)
    mt_weight: float = option("weight of translating the transcript", 0.0, low=0, high=1)
    mend_rnn_losses: bool = option(
        "false trains as ESPnet1's RNN did: with no ASR decoder's loss, and MT backwards", True
    )
    multilingual: bool = option(_MULTILINGUAL, False)
    replace_sos: bool = option("the decoder starts from that token", False)
    translation: TranslationOptions
    upper: UpperOptions

    def __post_init__(self) -> None:
        _check_ctc_shares(self.network, self.mtlalpha)
        _require_decoder(self.network)
        if self.upper.needs_ctc and not self.asr_weight * self.mtlalpha:
            raise InputError(
                "ctc-compression and upper-input tokens need CTC on the transcript; "
                "give asr-weight and mtlalpha, or remove them"
            )
        if self.asr_weight + self.mt_weight >= 1:
            raise InputError(
                "asr-weight and mt-weight leave no weight for ST; keep the sum under 1"
            )
        if self.replace_sos and not self.multilingual:
            raise InputError("replace-sos needs the language tokens; give --multilingual true")


@dataclass(frozen=True, kw_only=True)
class AsrOptions:
    """Loss: mtlalpha CTC + (1 - mtlalpha) attention"""

    network: NetworkOptions
    mtlalpha: float = option("CTC's weight", 0.5, low=0, high=1)

    num_encs: int = unsupported(1)
    num_spkrs: int = unsupported(1)
    use_frontend: bool = unsupported(False)

    def __post_init__(self) -> None:
        _check_ctc_shares(self.network, self.mtlalpha)
        if self.mtlalpha < 1:
            _require_decoder(self.network)


@dataclass(frozen=True, kw_only=True)
class MtOptions:
    """Text translation"""

    network: NetworkOptions
    tie_src_tgt_embedding: bool = option("source and target share one embedding", False)
    multilingual: bool = option(f"{_MULTILINGUAL}, which replaces the source's first token", False)
    replace_sos: bool = ignored(False, "in MT the language's token goes to the encoder")
    translation: TranslationOptions

    def __post_init__(self) -> None:
        _require_decoder(self.network)


@dataclass(frozen=True, kw_only=True)
class LmOptions:
    """Language model"""

    model_module: str = option("default or seq_rnn (RNNs), or transformer", "default", free=True)
    layer: int | None = option(
        "layers; by default 2, or 4 in a Transformer", None, low=1, high=1000, aliases=("-l",)
    )
    unit: int | None = option(
        "recurrent or feed-forward units; by default 650, or 1024 in a Transformer",
        None,
        low=1,
        aliases=("-u",),
    )
    embed_unit: int | None = option(
        "width of the embedding; by default unit, or 128 in a Transformer", None, low=1
    )
    dropout_rate: float = option("dropout", 0.5, low=0, high=1)
    emb_dropout_rate: float = option("further dropout on the embedding", 0.0, low=0, high=1)
    tie_weights: bool = option("the output layer shares the embedding", False)
    type: str = option("an RNN's cells", "lstm", choices=("lstm", "gru"), bare=True)
    att_unit: int = option("a Transformer's width", 256, low=1)
    head: int = option("its attention heads", 2, low=1)
    att_dropout_rate: float = option("its dropout on attention weights", 0.0, low=0, high=1)
    pos_enc: str = option("its positions", "sinusoidal", choices=("sinusoidal", "none"))


@dataclass(frozen=True, kw_only=True)
class EnhancerOptions:
    """The enhancer"""

    enhancer_layers: int = option(
        "its bidirectional LSTM layers; in a joint model, 0 leaves it out", 2, low=0, high=100
    )
    enhancer_units: int = option("their units in each direction", 128, low=1, high=10_000)
    enhancer_dropout: float = option("dropout after each", 0.0, low=0, high=1)
