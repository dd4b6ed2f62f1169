"""The options of the trainer assembly. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.arguments import split_calls
from espst.base.options import ignored, inert, internal, option
from espst.devices.options import DeviceOptions
from espst.training.options import OptimizerOptions, UpdateOptions


@dataclass(frozen=True, kw_only=True)
class RunOptions(DeviceOptions):
    """The run"""

    outdir: Path = option("folder for models, snapshots, the log and plots", free=True)
    ngpu: int | None = option(
        "CUDA GPUs, with a process for each; by default one if one works", None, low=0, free=True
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
    average_metric: str | None = option(
        "what averaging will rank snapshots by; it must be reported, and its best are kept",
        None,
        bare=True,
        free=True,
    )
    trainer: str = option(
        "whose loop runs the training; chainer needs that extra",
        "espst",
        choices=("espst", "chainer"),
        free=True,
    )
    extensions: tuple[str, ...] = option(
        "LrScheduler, WandB, MLflow, or your own package.module:Class, each with any (NAME=VALUE)",
        (),
        free=True,
        split=split_calls,
    )
    verbose: int = inert(0, aliases=("-V",))
    backend: str = inert("pytorch", choices=("chainer", "pytorch"))
    debugmode: int = inert(1)
    debugdir: str | None = inert(None)
    given: frozenset[str] = internal(frozenset())  # the options that a flag or a config set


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
        "the value of the log that must improve; add :max or :min to say which way",
        "validation/main/acc",
        bare=True,
        free=True,
    )
    criterion: str = option(
        "without a schedule, when this gets worse the best model is restored and eps or lr decays: "
        "acc, loss, bleu or any other value of validation, loss_eps_decay_only, or none",
        "acc",
    )
    decay_patience: int = option("worse epochs in a row before that happens", 1, low=1)
    eps_decay: float = option("factor on adadelta's eps", 0.01, low=0)
    lr_decay: float = option("factor on the learning rate of the other optimizers", 1.0, low=0)
    threshold: float = ignored(1e-4, "ESPnet1 never read it either")


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Reports"""

    report_interval_iters: int = option(
        "updates per record of the log; each validation also makes one", 100, low=1, free=True
    )
    tensorboard_dir: Path | None = option("folder for TensorBoard", None, bare=True, free=True)
    plot_formats: tuple[str, ...] = option(
        "what to save beside each PNG; npz has the arrays of attention and CTC",
        (),
        choices=("pdf", "npz"),
        free=True,
    )
    plot_time_share: float = option(
        "skip a validation's plots while they would take more than this share of the time; "
        "1 draws them all; the first and the last are always drawn",
        0.01,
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


class TaskOptions:
    """The base class of each training command's options.

    `task_class` is a `module:Class`, since importing the class would import torch.
    """

    task: ClassVar[str]
    task_class: ClassVar[str]
    training: TrainOptions

    @property
    def label(self) -> str:
        """Snapshots store this, and only a run with the same label resumes from them."""
        return self.task

    def effective_training(self) -> TrainOptions:
        return self.training
