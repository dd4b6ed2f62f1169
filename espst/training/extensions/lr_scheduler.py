"""Step one of torch's learning rate schedulers, and keep its state in the snapshots."""

from collections.abc import Mapping
from typing import Any

from torch.optim import Optimizer, lr_scheduler

from espst.base.errors import InputError, suggestion
from espst.base.importing import import_named
from espst.training.extension import Extension
from espst.training.trainer import Trainer
from espst.training.triggers import unreported


class LrScheduler(Extension):
    """Steps a scheduler after each update, or each epoch.

    Args:
        scheduler: a scheduler, or what makes one from the optimizer and `settings`: a class, a
            function, a name in `torch.optim.lr_scheduler`, or `package.module:NAME`.
        unit: "iteration" or "epoch".
        key: for ReduceLROnPlateau, the value that it follows. It steps whenever that is reported.
    """

    def __init__(
        self,
        scheduler: Any,
        unit: str = "iteration",
        key: str = "validation/main/loss",
        optimizer: str = "main",
        **settings: Any,
    ) -> None:
        self.trigger = (1, unit)
        self._given = _named(scheduler) if isinstance(scheduler, str) else scheduler
        self._key, self._optimizer, self._settings = key, optimizer, settings
        self._scheduler: Any = None
        self._stored: Mapping[str, Any] | None = None

    def check(self, trainer: Trainer) -> None:
        """Refuse what cannot work, without touching the optimizer's settings."""
        if trainer.updater.has_schedule(self._optimizer):
            raise InputError(
                "LrScheduler: the optimizer has a schedule already, which would overrule this one; "
                "give an opt other than noam, and schedulers lr=none"
            )
        optimizer = trainer.updater.get_optimizer(self._optimizer)
        groups = [dict(group) for group in optimizer.param_groups]
        self._made(optimizer)
        _put_back(optimizer, groups)

    def _made(self, optimizer: Optimizer) -> Any:
        if hasattr(self._given, "optimizer"):
            return self._given
        try:
            return self._given(optimizer, **self._settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"LrScheduler: {error}; correct its arguments") from None

    def initialize(self, trainer: Trainer) -> None:
        self.check(trainer)
        optimizer = trainer.updater.get_optimizer(self._optimizer)
        groups = [dict(group) for group in optimizer.param_groups]
        self._scheduler = self._made(optimizer)
        if self._stored is not None:  # making a scheduler sets its first rate, not the resumed one
            self._scheduler.load_state_dict(dict(self._stored))
            _put_back(optimizer, groups)

    def __call__(self, trainer: Trainer) -> None:
        if not isinstance(self._scheduler, lr_scheduler.ReduceLROnPlateau):
            self._scheduler.step()
        elif self._key in trainer.observation:
            self._scheduler.step(float(trainer.observation[self._key]))
        elif trainer.updater.is_new_epoch and not (
            self._scheduler.last_epoch > 0 or trainer.awaits_values
        ):
            raise InputError(f"LrScheduler: {unreported(self._key, trainer.observation)}")

    def state_dict(self) -> dict[str, Any]:
        return {"scheduler": self._scheduler.state_dict() if self._scheduler else self._stored}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._stored = state["scheduler"]


def _named(name: str) -> Any:
    if ":" in name:
        return import_named(name, "LrScheduler")
    if name not in lr_scheduler.__all__:
        hint = suggestion(name, lr_scheduler.__all__) or "; give one in torch.optim.lr_scheduler"
        raise InputError(f"LrScheduler: torch has no scheduler {name}{hint}")
    return getattr(lr_scheduler, name)


def _put_back(optimizer: Optimizer, groups: list[dict[str, Any]]) -> None:
    for group, before in zip(optimizer.param_groups, groups, strict=True):
        group.clear()
        group.update(before)
