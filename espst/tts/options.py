"""The options of the TTS models, their training and synthesis. This does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, option
from espst.data.options import BatchOptions, Limits
from espst.tasks.options import TaskOptions, TrainOptions
from espst.tts.spectrogram import SpectrogramOptions

_WIDTH = {"low": 1, "high": 16_384}
_DEPTH = {"low": 1, "high": 100}
_SHARE = {"low": 0, "high": 1}


@dataclass(frozen=True, kw_only=True)
class StackOptions:
    """The layers of transformer and fastspeech"""

    aheads: int = option("attention heads", 4, **_DEPTH)
    eunits: int = option("width of the encoder's feed-forward layers", 1536, **_WIDTH)
    dunits: int = option("and of the decoder's", 1536, **_WIDTH)
    eprenet_layers: int = option("convolutions before the encoder", 3, low=0, high=100)
    postnet_layers: int = option("convolutions that refine the mel spectrum", 5, low=0, high=100)
    postnet_chans: int = option("their width", 256, **_WIDTH)
    feed_forward_kernel: int = option("fastspeech: feed-forward layers' kernel size", 3, **_DEPTH)
    duration_chans: int = option("fastspeech: width of the duration predictor", 256, **_WIDTH)
    duration_loss_weight: float = option("fastspeech: weight of its loss", 0.02, low=0)


@dataclass(frozen=True, kw_only=True)
class AutoregressiveOptions:
    """The decoders of transformer and deepvoice3"""

    dprenet_units: int = option("width of the two layers before the decoder", 256, **_WIDTH)
    dprenet_dropout_rate: float = option("their dropout", 0.5, **_SHARE)
    use_stop_token: bool = option(
        "predict the end, as deepvoice3's done flag does; otherwise attention shows it", True
    )
    stop_loss_weight: float = option("weight of that loss", 0.05, low=0)
    stop_pos_weight: float = option("and of the last step within it", 5.0, low=0)
    guided_attention_weight: float = option("weight of keeping attention diagonal", 0.1, low=0)
    guided_attention_sigma: float = option("how far it may stray, as a share", 0.2, low=0.001)
    guided_layers: int = option("transformer: how many of the last layers are guided", 2, **_DEPTH)
    guided_heads: int = option("transformer: and how many of each one's heads", 2, **_DEPTH)

    def __post_init__(self) -> None:
        if not (self.use_stop_token or self.guided_attention_weight):
            raise InputError(
                "nothing would show where speech ends; set use-stop-token or "
                "guided-attention-weight"
            )


@dataclass(frozen=True, kw_only=True)
class ConverterOptions:
    """From mel to linear spectra, in deepvoice3 and the vocoder"""

    converter_layers: int = option("deepvoice3: the converter's blocks", 5, **_DEPTH)
    converter_chans: int = option("deepvoice3: their width", 256, **_WIDTH)
    converter_input: str = option(
        "deepvoice3: the decoder's states, or its mel spectrum", "states", choices=("states", "mel")
    )
    train_part: str = option(
        "deepvoice3: what is trained", "both", choices=("both", "seq2seq", "converter")
    )
    cbhg_kernels: int = option("vocoder: the bank has each kernel from 1 to this", 8, **_DEPTH)
    cbhg_highways: int = option("vocoder: highway layers", 4, **_DEPTH)
    low_band_hz: float = option("the linear spectrum's loss favours what is below", 3000.0, low=0)
    low_band_weight: float = option("that band's own share of the loss", 0.5, **_SHARE)


@dataclass(frozen=True, kw_only=True)
class TtsOptions:
    """The model"""

    model_module: str = option(
        "its kind", "transformer", choices=("transformer", "fastspeech", "deepvoice3", "vocoder")
    )
    adim: int = option("its width", 384, **_WIDTH)
    elayers: int = option("the encoder's layers", 6, **_DEPTH)
    dlayers: int = option("the decoder's", 6, **_DEPTH)
    conv_kernel: int = option("kernel of prenets, postnets and deepvoice3's blocks", 5, **_DEPTH)
    dropout_rate: float = option("dropout", 0.1, **_SHARE)
    reduction_factor: int = option("frames for each step of the decoder", 1, **_DEPTH)
    speaker_dim: int = option(
        "width of an embedding for each name in utt2spk; 0 learns one voice", 0, low=0, high=4096
    )
    binary_divergence_weight: float = option(
        "its share of the spectra's losses; the rest is L1, which can stall alone", 0.1, **_SHARE
    )
    stacks: StackOptions
    autoregressive: AutoregressiveOptions
    converter: ConverterOptions

    def __post_init__(self) -> None:
        if self.model_module in ("transformer", "fastspeech") and self.adim % self.stacks.aheads:
            raise InputError(f"adim ({self.adim}) must be a multiple of aheads")
        if self.converter.train_part != "both" and self.model_module != "deepvoice3":
            raise InputError(f"train-part is for deepvoice3, not {self.model_module}; remove it")


@dataclass(frozen=True, kw_only=True)
class CorpusInfo:
    """What a model takes from its training data, beside the dictionary. model.json keeps it."""

    spectrogram: SpectrogramOptions
    speakers: tuple[str, ...] = option("their names, if each has an embedding", ())
    frames_per_token: float = option("the mean", low=1e-6)
    most_tokens: int = option("in any one text", low=1)


@dataclass(frozen=True, kw_only=True)
class SynthesisOptions:
    """Speaking"""

    speed: float = option("fastspeech: 2 is twice as fast", 1.0, low=0.1, high=10)
    length_cap: float = option(
        "the cap on the length, in times what the text takes on average", 3.0, low=0.01, high=100
    )
    attention_window: int = option(
        "tokens by which guided attention may advance in a step; 0 leaves it free", 3, low=0
    )
    griffin_lim_iters: int = option("iterations of Griffin-Lim", 32, low=0, high=10_000)
    griffin_lim_power: float = option("first raise the magnitudes to this", 1.2, low=0.5, high=3)


@dataclass(frozen=True, kw_only=True)
class TtsTrainOptions(TaskOptions):
    """Synthesis"""

    task_class: ClassVar[str] = "espst.tts.task:TtsTask"
    task: ClassVar[str] = "tts"
    OVERRIDES: ClassVar[Overrides] = {
        "opt": {"default": "adam"},
        "batch_size": {"default": 16},
        "grad_clip": {"default": 1.0},
        "criterion": {"default": "none"},
        "early_stop_criterion": {"default": "validation/main/loss"},
        "patience": {"default": 0},
        "plot_time_share": {"default": 0.1},
    }
    train_json: Path = option("the training set: spectra, and their texts", free=True)
    valid_json: Path = option("the validation set", free=True)
    dict: Path | None = option("a dictionary of characters; the vocoder has none", None, free=True)
    teacher: Path | None = option("fastspeech: a transformer's file, for the durations", None)
    model_init: Path | None = option("a model to take all the weights from", None, bare=True)
    num_save_samples: int = option("utterances that validation speaks", 2, low=0, free=True)
    plot_utts: tuple[str, ...] = option("their ids, rather than the first ones", (), free=True)
    batches: BatchOptions
    limits: Limits
    model: TtsOptions
    training: TrainOptions

    def __post_init__(self) -> None:
        kind, converter = self.model.model_module, self.model.converter
        if kind != "vocoder" and not self.dict:
            raise InputError(f"{kind} reads text; give --dict")
        if kind == "fastspeech" and not self.teacher:
            raise InputError("fastspeech needs durations; give a trained transformer as --teacher")
        if kind != "fastspeech" and self.teacher:
            raise InputError(f"--teacher is for fastspeech, not {kind}; remove it")
        alone = converter.train_part == "converter" and converter.converter_input == "states"
        if alone and not self.model_init:
            raise InputError(
                "the converter reads a trained decoder's states; give that as --model-init, "
                "or --converter-input mel"
            )
