"""The options of the trainer assembly. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import inert, option, unsupported
from espst.data.options import BatchOptions
from espst.models.options import StOptions
from espst.search.options import LengthRatios
from espst.training.options import OptimizerOptions, UpdateOptions


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The run"""

    outdir: Path = option("folder for models, snapshots, the log and plots", free=True)
    ngpu: int | None = option(
        "1 or 0; by default a GPU is used if there is one", None, low=0, free=True
    )
    seed: int = option("seed of the weights, order and augmentation", 1, low=0, high=2**32 - 1)
    resume: str | None = option(
        "a snapshot to continue from, or `auto` for the newest whole one in outdir, if any",
        None,
        aliases=("-r",),
        bare=True,
        free=True,
    )
    on_change: str = option(
        "what to do if the options or data differ from those of the snapshot",
        "refuse",
        choices=("refuse", "continue", "restart"),
        free=True,
    )
    save_interval_iters: int = option(
        "validate and save every this many updates; 0 means every epoch", 0, low=0, free=True
    )
    keep_snapshots: int = option(
        "keep only the newest this many snapshots, and those for averaging; 0 keeps all",
        0,
        low=0,
        free=True,
    )
    n_average: int = option(
        "how many snapshots averaging will want: the last, and the best by each metric",
        5,
        low=0,
        free=True,
    )
    verbose: int = inert(0, aliases=("-V",))
    backend: str = inert("pytorch", choices=("chainer", "pytorch"))
    debugmode: int = inert(1)
    debugdir: str | None = inert(None)


@dataclass(frozen=True, kw_only=True)
class StoppingOptions:
    """Stopping and decay"""

    epochs: int = option("passes through the training set", 30, low=1, aliases=("-e",), free=True)
    patience: int = option(
        "stop after this many epochs with no improvement; 0 never does",
        3,
        low=0,
        bare=True,
        free=True,
    )
    early_stop_criterion: str = option(
        "the value of the log that must improve", "validation/main/acc", bare=True, free=True
    )
    criterion: str = option(
        "unless opt is noam, when this gets worse the best model is restored and eps or lr decays",
        "acc",
        choices=("acc", "loss", "bleu"),
    )
    decay_patience: int = option("worse epochs in a row before that happens", 1, low=1)
    eps_decay: float = option("factor on adadelta's eps", 0.01, low=0)
    lr_decay: float = option("factor on the learning rate of adam and adamw", 1.0, low=0)
    threshold: float = inert(1e-4)


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Reports"""

    report_interval_iters: int = option(
        "updates per record of the log; each validation also makes one", 100, low=1, free=True
    )
    tensorboard_dir: Path | None = option("folder for TensorBoard", None, bare=True, free=True)
    plot_time_share: float = option(
        "skip a validation's plots while they would take more than this share of the time; "
        "1 draws them all, and the last are always drawn",
        0.05,
        low=0,
        high=1,
        free=True,
    )


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Everything that the assembly needs, whatever the task."""

    run: RunOptions
    optimizer: OptimizerOptions
    update: UpdateOptions
    stopping: StoppingOptions
    reports: ReportOptions


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Data"""

    train_json: Path = option("the training set's data.json", free=True)
    valid_json: Path = option("the validation set's data.json", free=True)
    dict: Path = option("the dictionary, with a `token id` on each line", free=True)
    preprocess_conf: Path | None = option(
        "YAML with steps such as SpecAugment, applied while loading", None, bare=True, free=True
    )
    batches: BatchOptions


@dataclass(frozen=True, kw_only=True)
class TransferOptions:
    """Starting from trained models"""

    enc_init: Path | None = option("model or snapshot to take the encoder from", None, bare=True)
    enc_init_mods: tuple[str, ...] = option("prefixes of the parts to take", ("enc.enc.",))
    dec_init: Path | None = option("model or snapshot to take the decoder from", None, bare=True)
    dec_init_mods: tuple[str, ...] = option("prefixes of the parts to take", ("att.", "dec."))


@dataclass(frozen=True, kw_only=True)
class ValidationOptions:
    """Validation, which decodes greedily"""

    report_bleu: bool = option("report BLEU and show a sample", True, free=True)
    report_cer: bool = option("report the ASR branch's character error rate", False, free=True)
    report_wer: bool = option("report the ASR branch's word error rate", False, free=True)
    num_save_attention: int = option("utterances whose attention is plotted", 3, low=0, free=True)
    num_save_ctc: int = option("utterances whose CTC posteriors are plotted", 3, low=0, free=True)
    plot_utts: tuple[str, ...] = option(
        "ids of the utterances to plot, instead of the first few", (), free=True
    )
    lengths: LengthRatios


@dataclass(frozen=True, kw_only=True)
class StTrainOptions:
    """Flags that ESPnet1's st_train.py declares and its Transformer never reads"""

    data: DataOptions
    model: StOptions
    training: TrainOptions
    transfer: TransferOptions
    validation: ValidationOptions

    ctc_type: str = inert("builtin")
    context_residual: bool = inert(False)
    nbest: int = inert(1)
    beam_size: int = inert(4)
    penalty: float = inert(0.0)
    stats_file: str | None = inert(None)
    apply_uttmvn: bool = inert(True)
    uttmvn_norm_means: bool = inert(True)
    uttmvn_norm_vars: bool = inert(False)
    fbank_fs: int = inert(16000)
    n_mels: int = inert(80)
    fbank_fmin: float = inert(0.0)
    fbank_fmax: float | None = inert(None)
    lm_weight: float = unsupported(0.0)
    rnnlm: str | None = unsupported(None)
    rnnlm_conf: str | None = unsupported(None)
