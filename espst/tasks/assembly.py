"""Put a trainer together, the same way for every task."""

import inspect
import logging
import operator
from dataclasses import replace

from espst.base.background import in_turn
from espst.base.device import choose_device
from espst.base.errors import InputError
from espst.base.importing import import_named
from espst.tasks.history import BEST_METRICS, prune_snapshots, validation_key
from espst.tasks.options import ReportOptions, RunOptions, StoppingOptions, TrainOptions
from espst.tasks.task import Task
from espst.training import distributed, extensions, layers, triggers
from espst.training.chainer_bridge import ChainerTrainer
from espst.training.extension import PRIORITY_SNAPSHOT, Extension, Trigger
from espst.training.extensions.figure_report import FigureReport, curves
from espst.training.extensions.gradient_flow import gradient_flow
from espst.training.extensions.log_report import log_of
from espst.training.extensions.weight_average import WeightAverage
from espst.training.optimizers import Sizes, make_optimizer
from espst.training.options import UpdateOptions
from espst.training.trainer import Trainer
from espst.training.updater import Updater

logger = logging.getLogger(__name__)


def assemble(task: Task, options: TrainOptions) -> Trainer:
    options = _without_accuracy(options) if "acc" not in task.metrics else options
    kind = ChainerTrainer if options.run.trainer == "chainer" else Trainer
    trainer = kind(
        _updater(task, options), _stop_trigger(task, options.stopping), options.run.outdir
    )
    validation = _validation_trigger(options)
    if options.update.ema_decay:
        WeightAverage(task.model, options.update.ema_decay, validation).attach(trainer)
    for preparation in task.before_validation:
        trainer.extend(preparation, trigger=validation)
    trainer.extend(task.evaluator, trigger=validation)
    for extension in task.extensions:
        trainer.extend(extension)
    for name in options.run.extensions:
        trainer.extend(_own_extension(name))
    _add_best_models(trainer, task, validation)
    _add_decay(trainer, task, options)
    _add_log(trainer, task, options, validation)
    _add_figures(trainer, task, options.reports, validation)
    _add_snapshots(trainer, task, options.run, validation)
    return trainer


def _own_extension(name: str) -> Extension:
    cls = import_named(name, "--extensions")
    if not (isinstance(cls, type) and issubclass(cls, Extension)):
        raise InputError(f"--extensions: {name} must be a subclass of espst.training.Extension")
    try:
        inspect.signature(cls).bind()
    except TypeError:
        raise InputError(f"--extensions: {name} takes arguments; give them defaults") from None
    return cls()


def _without_accuracy(options: TrainOptions) -> TrainOptions:
    """CTC alone has no accuracy, which the defaults would follow."""
    stopping = options.stopping
    if stopping.patience and stopping.early_stop_criterion.endswith("main/acc"):
        stopping = replace(stopping, early_stop_criterion=validation_key("loss"))
    if stopping.criterion == "acc" and not options.optimizer.is_scheduled:
        stopping = replace(stopping, criterion="loss")
    if stopping != options.stopping:
        logger.warning("this model has no accuracy, so the validation loss takes its place")
    return replace(options, stopping=stopping)


def _updater(task: Task, options: TrainOptions) -> Updater:
    device = choose_device(options.run.ngpu)
    _prepare_layers(task, options.update)
    sizes = Sizes(task.width, task.updates(options))
    optimizer, schedule = make_optimizer(
        task.model.to(device), task.layers, options.optimizer, sizes
    )
    return task.updater(
        task.batches,
        optimizer,
        task.model,
        schedule=schedule,
        accum_grad=options.update.accum_grad,
        grad_clip=options.update.grad_clip,
        grad_noise=options.update.grad_noise,
        dtype=options.update.train_dtype,
    )


def _prepare_layers(task: Task, options: UpdateOptions) -> None:
    if (options.compile or options.checkpoint_activations) and not task.layers:
        logger.warning("this model has no layers to compile or to checkpoint")
    for layer in task.layers:
        if options.compile:
            layers.compile_layer(layer)
        if options.checkpoint_activations:
            layers.recompute_activations(layer)


def _training_keys(task: Task) -> list[str]:
    return [f"main/{metric}" for metric in ("loss", "acc") if metric in task.metrics]


def _require_metric(task: Task, flag: str, key: str) -> None:
    known = [*_training_keys(task), *map(validation_key, task.metrics)]
    if key not in known:
        raise InputError(f"{flag}: this run does not report {key}; it reports {', '.join(known)}")


def _stop_trigger(task: Task, options: StoppingOptions) -> Trigger:
    if options.patience:
        _require_metric(task, "--early-stop-criterion", options.early_stop_criterion)
    return triggers.EarlyStoppingTrigger(
        monitor=options.early_stop_criterion,
        patience=options.patience,
        max_trigger=(options.epochs, "epoch"),
    )


def _either(first: Trigger, second: Trigger) -> Trigger:
    """Join two triggers that have no state."""
    return lambda trainer: first(trainer) or second(trainer)


def _validation_trigger(options: TrainOptions) -> Trigger:
    if not options.run.save_interval_iters:
        return triggers.IntervalTrigger(1, "epoch")
    interval = triggers.IntervalTrigger(options.run.save_interval_iters, "iteration")
    return _either(interval, triggers.Limit(options.stopping.epochs, "epoch"))


def _add_best_models(trainer: Trainer, task: Task, validation: Trigger) -> None:
    for metric, name in task.best_models.items():
        best = triggers.MaxValueTrigger if BEST_METRICS[metric] else triggers.MinValueTrigger
        save = extensions.snapshot_object(task.model, name)
        trainer.extend(save, trigger=best(validation_key(metric), validation))


def _decaying_setting(options: TrainOptions) -> str:
    return "eps" if options.optimizer.opt == "adadelta" else "lr"


def _add_decay(trainer: Trainer, task: Task, options: TrainOptions) -> None:
    stopping, setting = options.stopping, _decaying_setting(options)
    if options.optimizer.is_scheduled or stopping.criterion == "none":
        return
    if options.update.ema_decay:
        raise InputError(
            "ema-decay cannot go back to a best model; give a schedule, or criterion none"
        )
    metric = stopping.criterion.removesuffix("_eps_decay_only")
    key = validation_key(metric)
    _require_metric(task, "--criterion", key)
    is_worse = operator.gt if BEST_METRICS[metric] else operator.lt
    factor = stopping.eps_decay if setting == "eps" else stopping.lr_decay
    best = task.best_models[metric] if metric == stopping.criterion else None
    trainer.extend(
        extensions.RestoreAndDecay(task.model, best, setting, factor),
        trigger=triggers.CompareValueTrigger(key, is_worse, patience=stopping.decay_patience),
    )


def _add_log(trainer: Trainer, task: Task, options: TrainOptions, validation: Trigger) -> None:
    interval = triggers.IntervalTrigger(options.reports.report_interval_iters, "iteration")
    record = _either(interval, validation)
    setting = _decaying_setting(options)
    observe = extensions.observe_value(
        setting, lambda trainer: trainer.updater.get_optimizer("main").param_groups[0][setting]
    )
    trainer.extend(observe, trigger=record)
    trainer.extend(extensions.LogReport(trigger=record))
    shown = [*BEST_METRICS, *(() if "bleu" in task.metrics else ("ppl", "cer_ctc", "per", "wer"))]
    validated = [validation_key(metric) for metric in shown if metric in task.metrics]
    columns = ["epoch", "iteration", *_training_keys(task), *validated, setting, "elapsed_time"]
    trainer.extend(extensions.PrintReport(columns))
    trainer.extend(extensions.ProgressBar())


def _add_figures(trainer: Trainer, task: Task, options: ReportOptions, validation: Trigger) -> None:
    board = extensions.TensorBoard(options.tensorboard_dir) if options.tensorboard_dir else None
    if board:
        trainer.extend(board)
    painters = [
        curves(
            plot, [f"{side}main/{name}" for name in names for side in ("", "validation/")], "epoch"
        )
        for plot, names in task.curves.items()
    ]
    figures = FigureReport(
        [*painters, gradient_flow, *task.painters], options.plot_time_share, board
    )
    trainer.extend(figures, trigger=validation)


def _add_snapshots(trainer: Trainer, task: Task, options: RunOptions, validation: Trigger) -> None:
    by_epoch = not options.save_interval_iters
    snapshot = extensions.Snapshot(by_epoch=by_epoch, metadata=task.identity._asdict())
    trainer.extend(snapshot, trigger=validation)

    def prune(trainer: Trainer) -> None:
        unit, log = "ep" if by_epoch else "iter", list(log_of(trainer))
        counts = options.keep_snapshots, options.n_average
        in_turn(lambda: prune_snapshots(trainer.out, log, unit, *counts))

    if options.keep_snapshots and distributed.is_first():
        trainer.extend(prune, trigger=validation, priority=PRIORITY_SNAPSHOT)
    advice = (
        "{} has the state; to resume, run the command again with --resume auto, or rerun stage 4"
    )
    trainer.extend(extensions.SnapshotOnSignal(snapshot, advice))
