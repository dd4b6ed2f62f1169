"""The options of enh_train.py and the joint commands. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, option
from espst.data.options import BatchOptions, Limits
from espst.enhancement.noise import NoiseOptions
from espst.models.options import EnhancerOptions
from espst.tasks.options import TaskOptions, TrainOptions
from espst.tasks.seq2seq_options import AsrTrainOptions, Seq2SeqTrainOptions, StTrainOptions


@dataclass(frozen=True, kw_only=True)
class PairOptions:
    """Pairs of noisy and clean speech: a set is clean and gets --noise, unless it has a copy"""

    train_clean: Path | None = option(
        "a data directory with the clean copies of the training set", None, free=True
    )
    valid_clean: Path | None = option("the same for validation", None, free=True)
    mixing: NoiseOptions

    def __post_init__(self) -> None:
        if not (self.mixing.noise or (self.train_clean and self.valid_clean)):
            raise InputError(
                "there is no noisy speech; give --noise, or --train-clean and --valid-clean"
            )


@dataclass(frozen=True, kw_only=True)
class AdversaryOptions:
    """A discriminator"""

    gan_weight: float = option("weight of deceiving it; 0 means that there is none", 0.0, low=0)
    gan_loss: str = option("the loss", "least-squares", choices=("least-squares", "cross-entropy"))
    gan_input: str = option("what it looks at", "spectrum", choices=("spectrum", "fbank"))
    gan_conditioned: bool = option("it also sees the noisy input", False)
    gan_units: int = option("the width of its three convolutions", 64, low=1, high=10_000)
    gan_lr: float = option("the rate of its own optimizer, Adam", 2e-4, low=0)
    gan_grad_clip: float = option("the largest norm of its gradient; 0 is any", 5.0, low=0)


@dataclass(frozen=True, kw_only=True)
class EnhancementOptions:
    """Enhancement"""

    fbank_config: Path | None = option(
        "the recipe's fbank.conf; by default there are 80 bins", None, free=True
    )
    enhancer_init: Path | None = option("a model to take the enhancer from", None, bare=True)
    num_save_spectra: int = option("utterances whose spectrograms are plotted", 3, low=0, free=True)
    pairs: PairOptions
    enhancer: EnhancerOptions
    adversary: AdversaryOptions


@dataclass(frozen=True, kw_only=True)
class EnhTrainOptions(TaskOptions):
    """Data: directories that `espst make_waveforms` has been run on"""

    task_class: ClassVar[str] = "espst.enhancement.task:EnhancementTask"
    task: ClassVar[str] = "enh"
    OVERRIDES: ClassVar[Overrides] = {
        "opt": {"default": "adam"},
        "batch_size": {"default": 16},
        "enhancer_layers": {"low": 1},
        "criterion": {"default": "none"},
        "early_stop_criterion": {"default": "validation/main/loss"},
    }
    train_data: Path = option("the training set", free=True)
    valid_data: Path = option("the validation set", free=True)
    batches: BatchOptions
    limits: Limits
    enhancement: EnhancementOptions
    training: TrainOptions


@dataclass(frozen=True, kw_only=True)
class JointOptions:
    """Joint training: the model's own loss, plus these"""

    feature_weight: float = option("weight of matching the clean speech's features", 1.0, low=0)
    feature_loss: str = option("their distance", "l2", choices=("l1", "l2", "smooth-l1"))
    coral_weight: float = option("weight of matching its encoder states' covariance", 0.0, low=0)
    train_fbank: bool = option("train the filterbank's weights too", False)
    recogniser_init: Path | None = option(
        "a model to take all but the enhancer and filterbank from", None, bare=True
    )
    enhancement: EnhancementOptions

    def __post_init__(self) -> None:
        own = self.enhancement
        needs = own.enhancer_init or own.adversary.gan_weight
        if needs and not own.enhancer.enhancer_layers:
            raise InputError("enhancer-init and gan-weight need an enhancer; raise enhancer-layers")


_JOINT: Overrides = {
    name: {"help": "", "fixed": True} for name in ("pretrained_encoder", "pretrained_layers")
}


class JointTrainOptions(Seq2SeqTrainOptions):
    task_class: ClassVar[str] = "espst.enhancement.joint_task:JointTask"
    joint: JointOptions

    @property
    def label(self) -> str:
        return f"{self.task} with enhancement"


@dataclass(frozen=True, kw_only=True)
class EnhAsrTrainOptions(AsrTrainOptions, JointTrainOptions):
    """Recognition of noisy speech"""

    OVERRIDES: ClassVar[Overrides] = {**AsrTrainOptions.OVERRIDES, **_JOINT}
    joint: JointOptions


@dataclass(frozen=True, kw_only=True)
class EnhStTrainOptions(StTrainOptions, JointTrainOptions):
    """Translation of noisy speech"""

    OVERRIDES: ClassVar[Overrides] = _JOINT
    joint: JointOptions
