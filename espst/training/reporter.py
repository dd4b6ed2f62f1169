"""Collect named values into the trainer's observation."""

import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

Observation = dict[str, Any]

_current: ContextVar[tuple["Reporter", Observation] | None] = ContextVar("scope", default=None)


class Reporter:
    """Maps each observer, usually a model, to the prefix of the values that it reports."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    def add_observer(self, name: str, observer: object) -> None:
        """Name an observer. The parts of a module become `name/part`."""
        self._names[id(observer)] = name
        if isinstance(observer, torch.nn.Module):
            for path, part in observer.named_modules(prefix=name):
                self._names.setdefault(id(part), path.replace(".", "/"))

    def prefix(self, observer: object) -> str:
        if observer is None:
            return ""
        if id(observer) not in self._names:
            raise KeyError(f"{type(observer).__name__} is not a registered observer")
        return f"{self._names[id(observer)]}/"

    @contextmanager
    def scope(self, observation: Observation) -> Iterator[None]:
        """Send what is reported within the block to `observation`."""
        token = _current.set((self, observation))
        try:
            yield
        finally:
            _current.reset(token)


def report(values: Mapping[str, Any], observer: object = None) -> None:
    """Add values to the current observation, as `main/loss` if `observer` is the main model.

    Outside training this does nothing.
    """
    if scope := _current.get():
        reporter, observation = scope
        prefix = reporter.prefix(observer)
        for key, value in values.items():
            observation[prefix + key] = value.detach() if isinstance(value, torch.Tensor) else value


def is_scalar(value: object) -> bool:
    return isinstance(value, numbers.Real) or getattr(value, "shape", None) in ((), (1,))


def scalars(observation: Mapping[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in observation.items() if is_scalar(value)}


class Summary:
    """Running means of the numbers in observations."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[float, int]] = {}

    def add(self, observation: Mapping[str, Any]) -> None:
        for key, value in scalars(observation).items():
            total, count = self._sums.get(key, (0.0, 0))
            self._sums[key] = (total + value, count + 1)

    def pop_means(self) -> dict[str, float]:
        """Return the means, and start afresh."""
        sums, self._sums = self._sums, {}
        return {key: total / count for key, (total, count) in sums.items()}

    def state_dict(self) -> dict[str, Any]:
        return dict(self._sums)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sums = dict(state)
