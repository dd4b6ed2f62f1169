"""Save the best model, and restore it with a decayed setting when validation gets worse."""

import logging
from collections.abc import Callable
from pathlib import Path

from torch import nn

from espst.base import checkpoint
from espst.base.background import wait_for_writes
from espst.training import distributed
from espst.training.extension import Extension, make_extension
from espst.training.trainer import PRIORITY_READER, Trainer

logger = logging.getLogger(__name__)


def snapshot_object(model: nn.Module, filename: str) -> Callable[[Trainer], None]:
    """Return an extension that saves a model's weights; give it a min or max value trigger."""

    @make_extension(trigger=(1, "epoch"), default_name=filename)
    def save(trainer: Trainer) -> None:
        if distributed.is_main_process():
            checkpoint.save(trainer.out / filename, model.state_dict())

    return save


def load_on_all_processes(model: nn.Module, path: Path) -> bool:
    """Load the weights that rank 0 saved on every process. Return False if there are none."""
    wait_for_writes()
    found = distributed.is_main_process() and path.exists()
    weights = distributed.broadcast(checkpoint.load_weights(path) if found else None)
    if weights is not None:
        model.load_state_dict(weights)
    return weights is not None


class RestoreAndDecay(Extension):
    """Reloads the weights in `filename`, and multiplies a setting of the optimizer by `factor`.

    Give it a CompareValueTrigger. If the file is missing, or None, it only decays.

    Args:
        setting: a key of the optimizer's parameter groups, such as "lr" or "eps".
    """

    priority = PRIORITY_READER - 1  # after the best models are saved

    def __init__(
        self,
        model: nn.Module,
        filename: str | None,
        setting: str,
        factor: float,
        optimizer: str = "main",
    ) -> None:
        self._model = model
        self._filename = filename
        self._setting = setting
        self._factor = factor
        self._optimizer = optimizer
        self._warned = False

    def __call__(self, trainer: Trainer) -> None:
        if self._filename is not None:
            self._restore(trainer.out / self._filename)
        groups = trainer.updater.get_optimizer(self._optimizer).param_groups
        for group in groups:
            group[self._setting] *= self._factor
        logger.info("%s is now %g", self._setting, groups[0][self._setting])

    def _restore(self, path: Path) -> None:
        if load_on_all_processes(self._model, path):
            logger.info("restored %s", path)
        elif not self._warned:
            self._warned = True
            logger.warning("%s is missing; training goes on from the current weights", path)
