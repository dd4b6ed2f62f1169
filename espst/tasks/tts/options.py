"""The options of tts_train.py. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, option
from espst.data.options import BatchOptions, Limits
from espst.models.tts.options import TtsOptions
from espst.tasks.options import TrainOptions


@dataclass(frozen=True, kw_only=True)
class TtsTrainOptions:
    """Synthesis"""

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
