"""Commands that train, average, decode and score. Each imports torch only once it runs."""

import importlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.inference.options import AsrRecogOptions, DecodeOptions, MtTransOptions, StTransOptions
from espst.tasks.lm_options import LmTrainOptions
from espst.tasks.options import TrainOptions
from espst.tasks.seq2seq_options import (
    AsrTrainOptions,
    MtTrainOptions,
    StTrainOptions,
)


def run_training(
    command: Callable[[Any], None], options: Any, training: TrainOptions, task: str = "seq2seq"
) -> None:
    from espst.base.device import choose_device
    from espst.base.memory import reuse_freed_memory
    from espst.tasks.train import train

    ngpu = training.run.ngpu or 0
    if ngpu > 1 and "LOCAL_RANK" not in os.environ:
        from espst.bin.ranks import launch

        choose_device(ngpu)
        launch(ngpu, command, options)
        return
    reuse_freed_memory()
    make_task = importlib.import_module(f"espst.tasks.{task}").make_task
    train(lambda: make_task(options), training)


def st_train(options: StTrainOptions) -> None:
    run_training(st_train, options, options.training)


def asr_train(options: AsrTrainOptions) -> None:
    run_training(asr_train, options, options.effective_training())


def mt_train(options: MtTrainOptions) -> None:
    run_training(mt_train, options, options.training)


def lm_train(options: LmTrainOptions) -> None:
    run_training(lm_train, options, options.training, "lm")


def st_trans(options: StTransOptions) -> None:
    _decode(options)


def asr_recog(options: AsrRecogOptions) -> None:
    _decode(options)


def mt_trans(options: MtTransOptions) -> None:
    _decode(options)


def _decode(options: DecodeOptions) -> None:
    from espst.base.memory import reuse_freed_memory
    from espst.inference.decode import decode

    levels = (logging.WARNING, logging.INFO, logging.DEBUG)
    logging.getLogger("espst").setLevel(levels[min(max(options.verbose, 0), 2)])
    reuse_freed_memory()
    decode(options)


@dataclass(frozen=True, kw_only=True)
class AverageOptions:
    """Averaging"""

    snapshots: list[Path] = option("the snapshots to choose from")
    out: Path = option("the model to write; keep it beside model.json")
    num: int = option("how many to average", 10, low=1)
    log: Path | None = option(
        "the run's `log`, to choose the best and not the last", None, bare=True
    )
    metric: str = option(
        "what the best are best in",
        "acc",
        choices=("acc", "bleu", "loss", "cer", "cer_ctc", "wer", "per", "perplexity"),
        bare=True,
    )
    max_epoch: int | None = option("consider no later epoch", None, low=1, bare=True)
    backend: str = inert("pytorch")


def average_checkpoints(options: AverageOptions) -> None:
    from espst.inference import averaging

    if missing := [path for path in options.snapshots if not path.is_file()]:
        raise InputError(f"{missing[0]}: no such snapshot; train first")
    if options.log:
        log = averaging.read_log(options.log, options.max_epoch)
        metric = "ppl" if options.metric == "perplexity" else options.metric
        ranked = averaging.best_first(options.snapshots, log, metric)
    else:
        ranked = averaging.last_first(options.snapshots, options.max_epoch)
    averaging.write_average(ranked, options.num, options.out)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """Arguments"""

    model: Path = argument("an ST model with CTC on the transcript")
    out: Path = argument("the ASR model to write; its model.json goes beside it")


def export_recogniser(options: ExportOptions) -> None:
    from espst.inference import exporting

    exporting.export_recogniser(options.model, options.out)
