"""What a task hands to the trainer assembly."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from espst.base.checkpoint import load_weights, weights_digest
from espst.base.options import flags, flatten
from espst.models.description import Description
from espst.tasks.history import BEST_MODELS
from espst.tasks.options import TrainOptions
from espst.training import distributed
from espst.training.extensions.evaluator import Evaluator
from espst.training.extensions.figure_report import Painter
from espst.training.iterators import EpochIterator
from espst.training.trainer import Trainer
from espst.training.updater import Updater

# These say how to start, so they differ between a run and its continuation as a matter of course.
_STARTING_OPTIONS = ("resume", "on_change")


class Identity(NamedTuple):
    """What makes a run the same run. Each snapshot stores it.

    Attributes:
        options: those that have any effect.
        free: the options that do not affect the weights.
        data: a digest of each input by its description, such as "the training data".
    """

    task: str
    options: dict[str, Any]
    free: list[str]
    data: dict[str, str]

    @classmethod
    def of(cls, task: str, options: object, data: dict[str, str]) -> "Identity":
        effective = [flag for flag in flags(type(options)).values() if flag.help]
        values = flatten(options)
        free = [flag.name for flag in effective if flag.free]
        chosen = {flag.name: values[flag.name] for flag in effective}
        return cls(task, chosen | {"processes": distributed.size()}, free, data)

    def changes_since(self, earlier: "Identity") -> tuple[list[str], list[str]]:
        """Describe what has changed: first what is harmless, then what alters training."""
        harmless: list[str] = []
        known = (name for name in self.data if name in earlier.data)
        serious = [f"{name} changed" for name in known if self.data[name] != earlier.data[name]]
        for name, value in self.options.items():
            old = earlier.options.get(name, value)  # an option that is newer than the snapshot
            if old != value and name not in _STARTING_OPTIONS:
                change = f"{name.replace('_', '-')} was {old}, now {value}"
                (harmless if name in self.free else serious).append(change)
        return harmless, serious


def model_digests(paths: Mapping[str, Path | None]) -> dict[str, str]:
    """A run can go on without the models that it started from, so those may be gone."""
    there = ((name, path) for name, path in paths.items() if path and path.is_file())
    return {name: weights_digest([load_weights(path)]) for name, path in there}


@dataclass(frozen=True, kw_only=True)
class Task:
    """A model, its data and what to report about it.

    Attributes:
        width: the model's width, which scales the Noam schedule.
        layers: those that are worth compiling or checkpointing.
        initialise: gives the model its first weights, if the run is not resumed.
        updater: makes one from the batches, the optimizer, the model and an Updater's settings.
        before_validation: extensions that bring the model up to date for each validation.
        curves: for each plot's name, the statistics that validation reports and it shows.
        best_models: the file for the weights that validate best, by metric.
    """

    identity: Identity
    description: Description
    model: nn.Module
    width: int
    initialise: Callable[[], None]
    batches: EpochIterator
    evaluator: Evaluator
    curves: Mapping[str, Sequence[str]]
    updater: Callable[..., Updater] = Updater
    layers: Sequence[nn.Module] = ()
    before_validation: Sequence[Callable[[Trainer], None]] = ()
    painters: Sequence[Painter] = ()
    extensions: Sequence[Callable[[Trainer], None]] = ()
    best_models: Mapping[str, str] = field(default_factory=lambda: BEST_MODELS)

    def updates(self, options: TrainOptions) -> int:
        """Count those of the whole run."""
        return options.stopping.epochs * math.ceil(len(self.batches) / options.update.accum_grad)

    @property
    def metrics(self) -> list[str]:
        return [name for names in self.curves.values() for name in names]
