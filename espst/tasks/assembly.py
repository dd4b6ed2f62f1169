"""Put a trainer together, the same way for every task."""

import logging
import operator
from collections.abc import Sequence

from espst.base.background import enqueue_write
from espst.base.errors import InputError
from espst.base.options import flatten
from espst.base.user_code import user_classes
from espst.devices.selection import choose_device
from espst.tasks.criteria import Criteria, Criterion, logged_keys
from espst.tasks.history import prune_snapshots
from espst.tasks.named_extensions import named_extension
from espst.tasks.options import ReportOptions, RunOptions, StoppingOptions, TrainOptions
from espst.tasks.task import Task
from espst.training import distributed, extensions, layers, triggers
from espst.training.chainer_bridge import ChainerTrainer
from espst.training.extensions.figure_report import FigureReport, all_curves, gradient_flow
from espst.training.extensions.log_report import log_of
from espst.training.extensions.trackers import Tracker
from espst.training.extensions.weight_average import WeightAverage
from espst.training.metrics import BLEU, Metric
from espst.training.optimizers import make_optimizer
from espst.training.options import UpdateOptions
from espst.training.reporter import scalars
from espst.training.trainer import PRIORITY_SNAPSHOT, Trainer
from espst.training.triggers import Trigger
from espst.training.updater import Updater

logger = logging.getLogger(__name__)

_NEVER_SHOWN = "main/loss_st", "validation/main/loss_st", "sampling_probability"


def assemble(task: Task) -> Trainer:
    options, criteria = task.training_options, Criteria.of(task.training_options)
    has_own_code = bool(user_classes(flatten(task.options)))
    if not has_own_code:  # which may report anything, and is checked at the first validation
        criteria.check(logged_keys(task.metrics()))
    kind = ChainerTrainer if options.run.trainer == "chainer" else Trainer
    trainer = kind(_updater(task, options), _stop_trigger(options.stopping), options.run.outdir)
    validation = _validation_trigger(options)
    if options.update.ema_decay:
        WeightAverage(task.model, options.update.ema_decay, validation).attach(trainer)
    for preparation in task.before_validation():
        trainer.extend(preparation, trigger=validation)
    trainer.extend(task.make_evaluator(), trigger=validation)
    for extension in task.extensions():
        trainer.extend(extension)
    _add_named(trainer, task, options)
    _add_best_models(trainer, task, validation)
    if criteria.decay:
        _add_decay(trainer, task, options, criteria.decay)
    _add_log(trainer, task.metrics(), options, validation, has_own_code)
    _add_figures(trainer, task, options.reports, validation)
    _add_snapshots(trainer, task, options.run, validation, criteria.averaging)
    return trainer


def _add_named(trainer: Trainer, task: Task, options: TrainOptions) -> None:
    named = list(map(named_extension, options.run.extensions))
    if folder := options.reports.tensorboard_dir:
        named.append(extensions.TensorBoard(folder))
    for extension in named:
        if isinstance(extension, extensions.LrScheduler):
            extension.check(trainer)
        if isinstance(extension, Tracker):
            extension.options = task.fingerprint.options
        trainer.extend(extension)


def _updater(task: Task, options: TrainOptions) -> Updater:
    device = choose_device(options.run)
    _prepare_layers(task, options.update)
    model, sizes = task.model.to(device), (task.width, task.total_updates)
    optimizer, schedule = make_optimizer(
        model,
        task.layers(),
        options.optimizer,
        *sizes,
        task.slow_group(),
        options.update.train_dtype,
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


def _stop_trigger(options: StoppingOptions) -> Trigger:
    _, key, metric = Criterion.of_key("", options.early_stop_criterion)
    limit = options.epochs, "epoch"
    return triggers.EarlyStoppingTrigger(
        monitor=key, patience=options.patience, mode=metric.direction, max_trigger=limit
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
    for metric, name in task.best_model_files().items():
        kind = triggers.MaxValueTrigger if metric.direction == "max" else triggers.MinValueTrigger
        best = kind(metric.validation_key, validation)
        best.required = metric not in task.best_models
        trainer.extend(extensions.snapshot_object(task.model, name), trigger=best)


def _decaying_setting(options: TrainOptions) -> str:
    return "eps" if options.optimizer.opt == "adadelta" else "lr"


def _add_decay(trainer: Trainer, task: Task, options: TrainOptions, criterion: Criterion) -> None:
    stopping, setting, (_, key, metric) = options.stopping, _decaying_setting(options), criterion
    if options.update.ema_decay:
        raise InputError(
            "ema-decay cannot restore a best model; give a schedule, or criterion none"
        )
    is_worse = operator.gt if metric.direction == "max" else operator.lt
    factor = stopping.eps_decay if setting == "eps" else stopping.lr_decay
    files = {own.name: name for own, name in task.best_model_files().items()}
    best = None if stopping.criterion.endswith("_eps_decay_only") else files[metric.name]
    trainer.extend(
        extensions.RestoreAndDecay(task.model, best, setting, factor),
        trigger=triggers.CompareValueTrigger(key, is_worse, patience=stopping.decay_patience),
    )


def _add_log(
    trainer: Trainer,
    metrics: Sequence[Metric],
    options: TrainOptions,
    validation: Trigger,
    has_own_code: bool,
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
    own = [metric for metric in map(Metric.named, shown) if metric in metrics]
    keys = [metric.training_key for metric in own if metric.name in ("loss", "acc")]
    keys += [metric.validation_key for metric in own]
    usual = {*logged_keys(metrics), *_NEVER_SHOWN}
    columns = ["epoch", "iteration", *keys, setting, "elapsed_time"]
    trainer.extend(
        extensions.PrintReport(columns, also=lambda key: has_own_code and key not in usual)
    )
    trainer.extend(extensions.ProgressBar())


def _add_figures(trainer: Trainer, task: Task, options: ReportOptions, validation: Trigger) -> None:
    plots = {key: m.plot for m in task.metrics() for key in (m.training_key, m.validation_key)}
    overviews = all_curves(plots), gradient_flow
    figures = FigureReport(
        overviews, options.plot_time_share, task.plot_fns(), options.plot_formats
    )
    trainer.extend(figures, trigger=validation)


def _add_snapshots(
    trainer: Trainer,
    task: Task,
    options: RunOptions,
    validation: Trigger,
    averaging: Criterion | None,
) -> None:
    by_epoch = not options.save_interval_iters
    snapshot = extensions.Snapshot(by_epoch=by_epoch, metadata=task.fingerprint._asdict())
    trainer.extend(snapshot, trigger=validation)
    metrics = [own for own in task.metrics() if not own.name.startswith(("loss_", "acc_"))]
    if averaging:
        metrics.append(averaging.metric)
        trainer.extend(
            lambda trainer: averaging.check([*scalars(trainer.observation)]),
            "averaging",
            validation,
        )

    def prune(trainer: Trainer) -> None:
        unit, log = "ep" if by_epoch else "iter", list(log_of(trainer))
        counts = options.keep_snapshots, options.n_average
        enqueue_write(lambda: prune_snapshots(trainer.out, log, unit, *counts, metrics))

    if options.keep_snapshots and distributed.is_main_process():
        trainer.extend(prune, trigger=validation, priority=PRIORITY_SNAPSHOT)
    advice = "{} has the state; to resume, rerun stage 4, or the command with --resume auto"
    trainer.extend(extensions.SnapshotOnSignal(snapshot, advice))
