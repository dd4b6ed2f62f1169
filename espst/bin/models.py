"""Commands that train, average, decode and score. Each imports torch only once it runs."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.base.archive import is_archive
from espst.base.errors import InputError
from espst.base.options import argument, inert, option, updated
from espst.base.system import loading_for_good, reuse_freed_memory
from espst.decoding.options import AsrRecogOptions, DecodeOptions, MtTransOptions, StTransOptions
from espst.tasks.lm_options import LmTrainOptions
from espst.tasks.options import TaskOptions
from espst.tasks.seq2seq_options import (
    AsrTrainOptions,
    MtTrainOptions,
    StTrainOptions,
)
from espst.training.metrics import Metric


def run_training(command: Callable[[Any], None], options: TaskOptions) -> None:
    with loading_for_good():
        from espst.devices.selection import require_gpus
        from espst.tasks.train import train

    run = options.training.run
    if (ngpu := run.ngpu or 0) > 1 and "LOCAL_RANK" not in os.environ:
        from espst.bin.launch import launch

        if run.device_name not in ("auto", "cuda"):
            raise InputError(f"--ngpu {ngpu} takes the first CUDA GPUs; name no other device")
        require_gpus(ngpu)
        launch(ngpu, command, options)
        return
    reuse_freed_memory()
    train(options)


def st_train(options: StTrainOptions) -> None:
    run_training(st_train, options)


def asr_train(options: AsrTrainOptions) -> None:
    run_training(asr_train, options)


def mt_train(options: MtTrainOptions) -> None:
    run_training(mt_train, options)


def lm_train(options: LmTrainOptions) -> None:
    run_training(lm_train, options)


def st_trans(options: StTransOptions) -> None:
    _decode(options)


def asr_recog(options: AsrRecogOptions) -> None:
    _decode(options)


def mt_trans(options: MtTransOptions) -> None:
    _decode(options)


def _decode(options: DecodeOptions) -> None:
    with loading_for_good():
        from espst.decoding.decode_json import decode_json
        from espst.packs.discovery import open_experiment
        from espst.packs.manifest import PackManifest

    levels = (logging.WARNING, logging.INFO, logging.DEBUG)
    logging.getLogger("espst").setLevel(levels[min(max(options.verbose, 0), 2)])
    reuse_freed_memory()
    if options.task == "mt" or not (options.model.is_dir() or is_archive(options.model)):
        decode_json(options)
        return
    with open_experiment(PackManifest(model=options.model)) as experiment:
        found = experiment.manifest  # its models and preprocessing; the search is as the flags say
        steps = None if options.preprocess_conf else experiment.preprocess
        models = {"model": found.model, "ensemble": options.ensemble or found.ensemble}
        decode_json(updated(options, models), steps)


@dataclass(frozen=True, kw_only=True)
class AverageOptions:
    """Averaging"""

    snapshots: list[Path] = option("the snapshots to choose from")
    out: Path = option("the model to write; keep it beside model.json")
    num: int = option("how many to average", 10, low=1)
    log: Path | None = option("the run's `log`, to take the best, not the last", None, bare=True)
    metric: str = option(
        "what the best are best in, such as bleu, loss or wer; NAME:max if higher is better",
        "acc",
        bare=True,
    )
    max_epoch: int | None = option("consider no later epoch", None, low=1, bare=True)
    backend: str = inert("pytorch")


def average_checkpoints(options: AverageOptions) -> None:
    from espst.tasks.averaging import write_average

    metric = Metric.named("ppl" if options.metric == "perplexity" else options.metric)
    write_average(
        options.snapshots, options.num, options.out, options.log, metric, options.max_epoch
    )


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    model: Path = argument("an ST model with CTC on the transcript")
    out: Path = argument("the ASR model to write; its model.json goes beside it")


def export_recogniser(options: ExportOptions) -> None:
    from espst.models import export

    export.export_recogniser(options.model, options.out)
