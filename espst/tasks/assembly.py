"""Put a trainer together, the same way for every task."""

import inspect
import logging
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from espst.base.background import enqueue_write
from espst.base.errors import InputError
from espst.base.importing import import_named
from espst.devices.selection import choose_device
from espst.tasks.history import prune_snapshots
from espst.tasks.options import ReportOptions, RunOptions, StoppingOptions, TrainOptions
from espst.tasks.task import Task
from espst.training import distributed, extensions, layers, triggers
from espst.training.chainer_bridge import ChainerTrainer
from espst.training.extension import Extension
from espst.training.extensions.figure_report import FigureReport, curves, gradient_flow
from espst.training.extensions.log_report import log_of
from espst.training.extensions.weight_average import WeightAverage
from espst.training.metrics import ACC, BLEU, LOSS, Metric
from espst.training.optimizers import make_optimizer
from espst.training.options import UpdateOptions
from espst.training.trainer import PRIORITY_SNAPSHOT, Trainer
from espst.training.triggers import Trigger
from espst.training.updater import Updater

logger = logging.getLogger(__name__)


def assemble(task: Task) -> Trainer:
    options, metrics = task.options.effective_training(), task.metrics()
    options = options if ACC in metrics else _without_accuracy(options)
    kind = ChainerTrainer if options.run.trainer == "chainer" else Trainer
    stop = _stop_trigger(metrics, options.stopping)
    trainer = kind(_updater(task, options), stop, options.run.outdir)
    validation = _validation_trigger(options)
    if options.update.ema_decay:
        WeightAverage(task.model, options.update.ema_decay, validation).attach(trainer)
    for preparation in task.before_validation():
        trainer.extend(preparation, trigger=validation)
    trainer.extend(task.make_evaluator(), trigger=validation)
    for extension in task.extensions():
        trainer.extend(extension)
    for name in options.run.extensions:
        trainer.extend(_user_extension(name))
    _add_best_models(trainer, task, validation)
    _add_decay(trainer, task, options)
    _add_log(trainer, metrics, options, validation)
    _add_figures(trainer, task, options.reports, validation)
    _add_snapshots(trainer, task, options.run, validation)
    return trainer


def _user_extension(name: str) -> Extension:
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
        stopping = replace(stopping, early_stop_criterion=LOSS.validation_key)
    if stopping.criterion == "acc" and not options.optimizer.is_scheduled:
        stopping = replace(stopping, criterion="loss")
    if stopping != options.stopping:
        logger.warning("this model has no accuracy, so the validation loss takes its place")
    return replace(options, stopping=stopping)


def _updater(task: Task, options: TrainOptions) -> Updater:
    device = choose_device(options.run.ngpu)
    _prepare_layers(task, options.update)
    optimizer, schedule = make_optimizer(
        task.model.to(device), task.layers(), options.optimizer, task.width, task.total_updates
    )
    return task.make_updater(
        optimizer,
        schedule=schedule,
        accum_grad=options.update.accum_grad,
        grad_clip=options.update.grad_clip,
        grad_noise=options.update.grad_noise,
        dtype=options.update.train_dtype,
    )


def _prepare_layers(task: Task, options: UpdateOptions) -> None:
    if (options.compile or options.checkpoint_activations) and not task.layers():
        logger.warning("this model has no layers to compile or to checkpoint")
    for layer in task.layers():
        if options.compile:
            layers.compile_layer(layer)
        if options.checkpoint_activations:
            layers.recompute_activations(layer)


def _logged(metrics: Sequence[Metric]) -> dict[str, Metric]:
    """Return the metrics by their keys in the log. Training reports the loss and accuracy too."""
    trained = {metric.training_key: metric for metric in (LOSS, ACC) if metric in metrics}
    return trained | {metric.validation_key: metric for metric in metrics}


def _metric_for(key: str, metrics: Sequence[Metric], flag: str) -> Metric:
    if key not in (known := _logged(metrics)):
        raise InputError(f"{flag}: this run does not report {key}; it reports {', '.join(known)}")
    return known[key]


def _stop_trigger(metrics: Sequence[Metric], options: StoppingOptions) -> Trigger:
    key, mode = options.early_stop_criterion, "auto"
    if options.patience or key in _logged(metrics):
        mode = _metric_for(key, metrics, "--early-stop-criterion").direction
    return triggers.EarlyStoppingTrigger(
        monitor=key, patience=options.patience, mode=mode, max_trigger=(options.epochs, "epoch")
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
        best = triggers.MaxValueTrigger if metric.direction == "max" else triggers.MinValueTrigger
        save = extensions.snapshot_object(task.model, name)
        trainer.extend(save, trigger=best(metric.validation_key, validation))


def _decaying_setting(options: TrainOptions) -> str:
    return "eps" if options.optimizer.opt == "adadelta" else "lr"


def _add_decay(trainer: Trainer, task: Task, options: TrainOptions) -> None:
    stopping, setting = options.stopping, _decaying_setting(options)
    if options.optimizer.is_scheduled or stopping.criterion == "none":
        return
    if options.update.ema_decay:
        raise InputError(
            "ema-decay cannot restore a best model; give a schedule, or criterion none"
        )
    key = Metric.named(stopping.criterion.removesuffix("_eps_decay_only")).validation_key
    metric = _metric_for(key, task.metrics(), "--criterion")
    is_worse = operator.gt if metric.direction == "max" else operator.lt
    factor = stopping.eps_decay if setting == "eps" else stopping.lr_decay
    best = task.best_models[metric] if metric.name == stopping.criterion else None
    trainer.extend(
        extensions.RestoreAndDecay(task.model, best, setting, factor),
        trigger=triggers.CompareValueTrigger(key, is_worse, patience=stopping.decay_patience),
    )


def _add_log(
    trainer: Trainer, metrics: Sequence[Metric], options: TrainOptions, validation: Trigger
) -> None:
    interval = triggers.IntervalTrigger(options.reports.report_interval_iters, "iteration")
    record = _either(interval, validation)
    setting = _decaying_setting(options)
    observe = extensions.observe_value(
        setting, lambda trainer: trainer.updater.get_optimizer("main").param_groups[0][setting]
    )
    trainer.extend(observe, trigger=record)
    trainer.extend(extensions.LogReport(trigger=record))
    shown = ["loss", "acc", *(["bleu"] if BLEU in metrics else ["ppl", "cer_ctc", "per", "wer"])]
    keys = _logged([metric for metric in map(Metric.named, shown) if metric in metrics])
    columns = ["epoch", "iteration", *keys, setting, "elapsed_time"]
    trainer.extend(extensions.PrintReport(columns))
    trainer.extend(extensions.ProgressBar())


def _add_figures(trainer: Trainer, task: Task, options: ReportOptions, validation: Trigger) -> None:
    board = extensions.TensorBoard(options.tensorboard_dir) if options.tensorboard_dir else None
    if board:
        trainer.extend(board)
    keys: dict[str, list[str]] = defaultdict(list)
    for metric in task.metrics():
        keys[metric.plot] += metric.training_key, metric.validation_key
    plot_fns = [*(curves(plot, keys[plot], "epoch") for plot in keys), gradient_flow]
    figures = FigureReport([*plot_fns, *task.plot_fns()], options.plot_time_share, board)
    trainer.extend(figures, trigger=validation)


def _add_snapshots(trainer: Trainer, task: Task, options: RunOptions, validation: Trigger) -> None:
    by_epoch = not options.save_interval_iters
    snapshot = extensions.Snapshot(by_epoch=by_epoch, metadata=task.fingerprint._asdict())
    trainer.extend(snapshot, trigger=validation)
    metrics = [own for own in task.metrics() if not own.name.startswith(("loss_", "acc_"))]
    if options.average_metric:
        key = Metric.named(options.average_metric).validation_key
        metrics.append(_metric_for(key, task.metrics(), "the metric for averaging"))

    def prune(trainer: Trainer) -> None:
        unit, log = "ep" if by_epoch else "iter", list(log_of(trainer))
        counts = options.keep_snapshots, options.n_average
        enqueue_write(lambda: prune_snapshots(trainer.out, log, unit, *counts, metrics))

    if options.keep_snapshots and distributed.is_main_process():
        trainer.extend(prune, trigger=validation, priority=PRIORITY_SNAPSHOT)
    advice = "{} has the state; to resume, rerun stage 4, or the command with --resume auto"
    trainer.extend(extensions.SnapshotOnSignal(snapshot, advice))
