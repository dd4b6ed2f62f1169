"""The extension protocol: a callable that takes the trainer, with optional attributes and hooks."""

from collections.abc import Callable
from typing import Any, TypeVar

from espst.training.trainer import PRIORITY_READER, Trainer
from espst.training.triggers import TriggerLike

F = TypeVar("F", bound=Callable[..., Any])


class Extension:
    """A base class with the default of every attribute and hook.

    An extension that has state also defines `state_dict()` and `load_state_dict(state)`.

    Attributes:
        first_rank_only: in a job of several processes, only the first runs this extension.
    """

    trigger: TriggerLike = (1, "iteration")
    priority: int = PRIORITY_READER
    name: str | None = None
    first_rank_only = False

    @property
    def default_name(self) -> str:
        return type(self).__name__

    def __call__(self, trainer: Trainer) -> Any:
        raise NotImplementedError

    def initialize(self, trainer: Trainer) -> None:
        """Called before the first update, and after any snapshot has been loaded."""

    def finish(self, trainer: Trainer) -> None:
        """Called when the stop trigger has fired."""

    def on_error(self, trainer: Trainer, exc: BaseException, tb: Any) -> None:
        """Called when an exception ends training."""

    def finalize(self) -> None:
        """Called last, however training ends."""


def make_extension(
    trigger: TriggerLike = None,
    default_name: str | None = None,
    priority: int | None = None,
    finalizer: Callable[[], None] | None = None,
    initializer: Callable[[Trainer], None] | None = None,
    on_error: Callable[[Trainer, BaseException, Any], None] | None = None,
    finish: Callable[[Trainer], None] | None = None,
) -> Callable[[F], F]:
    """Return a decorator that gives a function an extension's attributes."""
    attributes = {
        "trigger": trigger,
        "default_name": default_name,
        "priority": priority,
        "finalize": finalizer,
        "initialize": initializer,
        "on_error": on_error,
        "finish": finish,
    }

    def decorate(function: F) -> F:
        for name, value in attributes.items():
            if value is not None:
                setattr(function, name, value)
        return function

    return decorate
