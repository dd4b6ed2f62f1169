"""The base class of everything that `train` can train."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from torch import nn
from torch.optim import Optimizer

from espst.base.options import flatten
from espst.base.user_code import code_digests
from espst.base.writing import safe_file_name
from espst.models.config import ModelConfig
from espst.models.trained_rows import TrainedRows
from espst.tasks.criteria import Criteria, without_accuracy
from espst.tasks.datasets import Datasets
from espst.tasks.fingerprint import RunFingerprint
from espst.tasks.options import TaskOptions, TrainOptions
from espst.training.extensions.evaluator import Evaluator
from espst.training.extensions.figure_report import PlotFn
from espst.training.iterators import EpochIterator
from espst.training.metrics import ACC, LOSS, Metric
from espst.training.optimizers import SlowGroup
from espst.training.trainer import Trainer
from espst.training.updater import Updater

Extensions = Sequence[Callable[[Trainer], None]]


class Task(ABC):
    """A model, its data and what to report about them. `__init__` reads and builds the two.

    Attributes:
        best_models: for each metric, the file that holds the weights that validate best in it.
        plot_files: the plots, and folders of plots, that the task may write.
        width: the model's width, which scales the Noam schedule.
    """

    best_models: ClassVar[Mapping[Metric, str]] = {LOSS: "model.loss.best"}
    plot_files: ClassVar[tuple[str, ...]]
    data: Datasets
    model: nn.Module
    width: int

    def __init__(self, options: TaskOptions) -> None:
        self.options = options

    @abstractmethod
    def model_config(self) -> ModelConfig:
        """Return what model.json should hold."""

    @abstractmethod
    def metrics(self) -> list[Metric]:
        """Return all that validation reports."""

    def digests(self) -> dict[str, str]:
        """Return a digest of each input that the weights depend on, by its description."""
        return self.data.digests()

    def initialise(self) -> None:  # noqa: B027
        """Load any starting weights. This is not called when a run resumes."""

    def trained_rows(self) -> TrainedRows:
        """Return the rows that it learns from, and those of the models that it starts from."""
        return TrainedRows()

    def layers(self) -> Sequence[nn.Module]:
        """Return the hidden layers, for Muon, compiling and activation checkpointing."""
        return ()

    def slow_group(self) -> SlowGroup:
        """Return any pretrained weights, which get a lower rate."""
        return SlowGroup()

    def make_updater(self, optimizer: Optimizer, **settings: Any) -> Updater:
        return Updater(self.batches, optimizer, self.model, **settings)

    def make_evaluator(self) -> Evaluator:
        return Evaluator(self.data.fixed_loader(self.data.valid), self.model)

    def before_validation(self) -> Extensions:
        """Return the extensions that run just before each validation."""
        return ()

    def extensions(self) -> Extensions:
        return ()

    def plot_fns(self) -> Sequence[PlotFn]:
        """Return what is drawn beside the metrics' curves."""
        return ()

    @cached_property
    def training_options(self) -> TrainOptions:
        options = self.options.effective_training()
        return options if ACC in self.metrics() else without_accuracy(options)

    def best_model_files(self) -> dict[Metric, str]:
        """Return `best_models`, and a file for any other value that the run stops or decays by."""
        files, (stopping, decay, _) = dict(self.best_models), Criteria.of(self.training_options)
        for own in filter(None, (stopping, decay)):
            is_new = own.metric.name not in {metric.name for metric in files}
            if is_new and own.key == own.metric.validation_key:
                files[own.metric] = f"model.{safe_file_name(own.metric.name)}.best"
        return files

    @cached_property
    def batches(self) -> EpochIterator:
        return self.data.training_loader(self.options.training.run)

    @cached_property
    def fingerprint(self) -> RunFingerprint:
        code = code_digests(flatten(self.options))
        return RunFingerprint.of(self.options, self.digests() | code)

    @property
    def total_updates(self) -> int:
        training = self.options.training
        return training.stopping.epochs * math.ceil(len(self.batches) / training.update.accum_grad)
