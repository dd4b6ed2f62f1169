"""The options of st_train.py, asr_train.py and mt_train.py. This module does not import torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, ignored, inert, option, unsupported
from espst.data.options import BatchOptions, Limits
from espst.models.options import AsrOptions, MtOptions, StOptions
from espst.search.options import LengthRatios
from espst.tasks.options import TaskOptions, TrainOptions

_FOR_TRANSLATION = ["src_dict", "src_subword_sampling"]
_FOR_TRANSLATION += ["teacher", "teacher_weight", "teacher_temperature"]
_GREEDY = "validation decodes greedily, with one decoder"
_NO_FRONT_END = "it is for the beamforming front end; see --preprocess-conf"


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Data"""

    train_json: Path = option("the training set's data.json", free=True)
    valid_json: Path = option("the validation set's data.json", free=True)
    dict: Path = option("the dictionary, with a `token id` on each line", free=True)
    src_dict: Path | None = option(
        "the transcripts' dictionary, if they have their own", None, bare=True, free=True
    )
    subword_sampling: float = option(
        "chance that training splits a piece of the first output",
        0.0,
        low=0,
        high=1,
    )
    src_subword_sampling: float = option("the same for the second output", 0.0, low=0, high=1)
    preprocess_conf: Path | None = option(
        "YAML with steps such as SpecAugment, applied while loading", None, bare=True, free=True
    )
    batches: BatchOptions
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class TransferOptions:
    """Starting from trained models"""

    init: Path | None = option(
        "model, snapshot or pack to take every part from that both have", None, bare=True, free=True
    )
    enc_init: Path | None = option("model or snapshot to take the encoder from", None, bare=True)
    enc_init_mods: tuple[str, ...] = option(
        "prefixes of the parts to take; OURS=THEIRS renames one", ("enc.enc.",)
    )
    dec_init: Path | None = option(
        "model, snapshot or language model to take the decoder from", None, bare=True
    )
    dec_init_mods: tuple[str, ...] = option("the same for that model", ("att.", "dec."))
    freeze_mods: tuple[str, ...] = option("prefixes of the parts that do not train", ())
    pretrained_lr: float | None = option(
        "highest rate for pretrained weights; by default 0.0001, or 0.001 for LoRA and adapters",
        None,
        low=0,
    )
    pretrained_frozen_share: float = option(
        "share of the run in which only the layers above a pretrained encoder learn",
        0.1,
        low=0,
        high=1,
    )


@dataclass(frozen=True, kw_only=True)
class TeacherOptions:
    """Distillation by token"""

    teacher: Path | None = option("an MT or ST model to learn from", None, bare=True, free=True)
    teacher_weight: float = option("its share of the decoder's loss", 0.5, low=0, high=1)
    teacher_temperature: float = option("above 1 softens both distributions", 1.0, low=0.01)


@dataclass(frozen=True, kw_only=True)
class ValidationOptions:
    """Validation, which decodes greedily"""

    report_bleu: bool = option("report BLEU and show a sample", True, free=True)
    report_cer: bool = option("report the transcript's character error rate", False, free=True)
    report_wer: bool = option("report the transcript's word error rate", False, free=True)
    cer_spaces: bool = option(
        "CER counts spaces, as the final score does and ESPnet1 did not", True
    )
    report_per: bool = option(
        "the transcripts are phones: report CTC's phone error rate, and the first output's CER "
        "and WER",
        False,
        free=True,
    )
    num_save_attention: int = option("utterances whose attention is plotted", 3, low=0, free=True)
    plot_attention: tuple[str, ...] = option(
        "which to plot: over the source, or the self-attention of a part",
        ("source",),
        choices=("source", "encoder", "decoder"),
        free=True,
    )
    plot_heads: bool = option("also plot each layer's heads one by one", False, free=True)
    num_save_ctc: int = option("utterances whose CTC posteriors are plotted", 3, low=0, free=True)
    plot_utts: tuple[str, ...] = option(
        "ids of the utterances to plot, instead of the first few", (), free=True
    )
    lengths: LengthRatios

    nbest: int = ignored(1, _GREEDY)
    beam_size: int = ignored(4, _GREEDY)
    penalty: float = ignored(0.0, _GREEDY)
    ctc_weight: float = ignored(0.3, _GREEDY)
    lm_weight: float = ignored(0.0, _GREEDY)
    rnnlm: str | None = unsupported(None)
    rnnlm_conf: str | None = unsupported(None)


@dataclass(frozen=True, kw_only=True)
class FeatureFlags:
    """ESPnet1's features for beamformed speech"""

    stats_file: str | None = ignored(None, _NO_FRONT_END)
    apply_uttmvn: bool = ignored(True, _NO_FRONT_END)
    uttmvn_norm_means: bool = ignored(True, _NO_FRONT_END)
    uttmvn_norm_vars: bool = ignored(False, _NO_FRONT_END)
    fbank_fs: int = ignored(16000, _NO_FRONT_END)
    n_mels: int = ignored(80, _NO_FRONT_END)
    fbank_fmin: float = ignored(0.0, _NO_FRONT_END)
    fbank_fmax: float | None = ignored(None, _NO_FRONT_END)
    ctc_type: str = inert("builtin", choices=("builtin", "warpctc", "cudnnctc", "gtnctc"))


@dataclass(frozen=True, kw_only=True)
class FrontEndFlags:
    """ESPnet1's multi-channel front end"""

    use_wpe: bool = unsupported(False)
    wtype: str = unsupported("blstmp")
    wlayers: int = unsupported(2)
    wunits: int = unsupported(300)
    wprojs: int = unsupported(300)
    wdropout_rate: float = unsupported(0.0)
    wpe_taps: int = unsupported(5)
    wpe_delay: int = unsupported(3)
    use_dnn_mask_for_wpe: bool = unsupported(False)
    use_beamformer: bool = ignored(True, "there is no beamforming")
    btype: str = unsupported("blstmp")
    blayers: int = unsupported(2)
    bunits: int = unsupported(300)
    bprojs: int = unsupported(300)
    badim: int = unsupported(320)
    bnmask: int = unsupported(2)
    ref_channel: int = unsupported(-1)
    bdropout_rate: float = unsupported(0.0)


@dataclass(frozen=True, kw_only=True)
class Seq2SeqTrainOptions(TaskOptions):
    """Training"""

    task_class: ClassVar[str] = "espst.tasks.seq2seq:Seq2SeqTask"
    data: DataOptions
    model: StOptions | AsrOptions | MtOptions
    training: TrainOptions
    transfer: TransferOptions
    distillation: TeacherOptions
    validation: ValidationOptions


@dataclass(frozen=True, kw_only=True)
class StTrainOptions(Seq2SeqTrainOptions):
    """Speech translation"""

    task: ClassVar[str] = "st"
    model: StOptions
    features: FeatureFlags


@dataclass(frozen=True, kw_only=True)
class AsrTrainOptions(Seq2SeqTrainOptions):
    """Speech recognition"""

    task: ClassVar[str] = "asr"
    OVERRIDES: ClassVar[Overrides] = {
        "lm_weight": {"default": 0.1},
        "report_bleu": {"default": False, "help": "", "fixed": True},
        **{name: {"help": "", "fixed": True} for name in _FOR_TRANSLATION},
    }
    model: AsrOptions
    features: FeatureFlags
    front_end: FrontEndFlags
    use_ddp: bool = inert(False)  # several GPUs always use it

    def effective_training(self) -> TrainOptions:
        """ESPnet1's ASR goes back to the best model only with adadelta, and has no lr-decay."""
        training, stopping = self.training, self.training.stopping
        if training.optimizer.opt == "adadelta" or stopping.lr_decay != 1:
            return training
        return replace(training, stopping=replace(stopping, criterion="none"))


@dataclass(frozen=True, kw_only=True)
class MtTrainOptions(Seq2SeqTrainOptions):
    """Text translation"""

    task: ClassVar[str] = "mt"
    OVERRIDES: ClassVar[Overrides] = {
        "maxlen_in": {"default": 100},
        "maxlen_out": {"default": 100},
        "maxlenratio": {"default": 3.0},
        "preprocess_conf": {"help": "", "fixed": True},
    }
    model: MtOptions
    phrase_mixing: float = option(
        "share of training pairs to replace with random strings of aligned phrases",
        0.0,
        low=0,
        high=1,
    )
    phrase_splicing: float = option(
        "share of training pairs to replace with sentences spliced from several pairs",
        0.0,
        low=0,
        high=1,
    )

    @property
    def makes_up_pairs(self) -> bool:
        return bool(self.phrase_mixing or self.phrase_splicing)

    def __post_init__(self) -> None:
        if self.makes_up_pairs and (self.model.multilingual or not self.data.src_dict):
            raise InputError(
                f"phrase-{'mixing' if self.phrase_mixing else 'splicing'} needs src-dict, which "
                "may be dict itself, and one pair of languages; give it, or remove multilingual"
            )
