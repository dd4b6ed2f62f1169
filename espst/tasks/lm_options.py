"""The options of lm_train.py. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.options import Overrides, ignored, option
from espst.data.options import BatchOptions
from espst.models.options import LmOptions
from espst.tasks.options import TaskOptions, TrainOptions


@dataclass(frozen=True, kw_only=True)
class LmTrainOptions(TaskOptions):
    """Data: one sentence a line, as tokens separated by spaces"""

    task_class: ClassVar[str] = "espst.tasks.lm:LmTask"
    task: ClassVar[str] = "lm"
    OVERRIDES: ClassVar[Overrides] = {
        "opt": {"default": "sgd"},
        "epochs": {"default": 20, "aliases": ("--epoch", "-e")},
        "grad_clip": {"aliases": ("--gradclip", "-c")},
        "batch_size": {"default": 300, "aliases": ("--batchsize", "-b")},
        "maxlen_out": {"default": 40, "aliases": ("--maxlen",)},
        "criterion": {"default": "none"},
        "early_stop_criterion": {"default": "validation/main/loss"},
    }
    train_label: Path = option("the training text", free=True)
    valid_label: Path = option("the validation text", free=True)
    test_label: Path | None = option("a text to report the final perplexity on", None, free=True)
    dict: Path = option("the dictionary, with a `token id` on each line", free=True)
    batches: BatchOptions
    model: LmOptions
    training: TrainOptions

    dump_hdf5_path: str | None = ignored(None, "the texts are read afresh on each run")
