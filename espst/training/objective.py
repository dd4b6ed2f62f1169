"""Compute the loss over accumulated batches and processes as if they formed one batch.

A model returns a mean over its batch, which is weighted by the batch's share of the examples. So
any term that it adds keeps the weight that it shows.

A model whose loss is a mean over something else, such as tokens, defines `loss_counts(batch)`, and
divides by the `totals=` that it is called with. Those are the counts of all the batches times this
batch's weight. The weight then cancels, and leaves the exact mean over all the tokens.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from espst.base.errors import InputError
from espst.devices.capabilities import widest_float
from espst.devices.memory import batch_size
from espst.devices.precision import Precision
from espst.training import distributed
from espst.training.reporter import Observation, Reporter, is_scalar, report

_EXAMPLES = "examples of "


class StatisticSums:
    """Sums statistics on their device, to avoid a synchronisation with the host for each batch."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = {}

    def add(self, observation: Observation, weight: float) -> None:
        for key, value in observation.items():
            if is_scalar(value):
                self._sums[key] = self._sums.get(key, 0.0) + weight * _widened(value)

    def fetch_with(self, other: Tensor) -> float:
        """Bring the sums and one more scalar to the host, in one wait. Return that scalar."""
        keys = [k for k, own in self._sums.items() if getattr(own, "device", None) == other.device]
        *sums, value = torch.stack([*(self._sums[k] for k in keys), _widened(other)]).tolist()
        self._sums.update(zip(keys, sums, strict=True))
        return float(value)

    def over_all_processes(self) -> dict[str, float]:
        return distributed.all_reduce_sum({key: float(value) for key, value in self._sums.items()})


def _widened(scalar: Any) -> Any:
    if isinstance(scalar, Tensor):
        return scalar.to(widest_float(scalar.device)).reshape(())
    return float(scalar)


class Objective:
    """Calls a model, or `loss_func` in its place, and reports its statistics as `NAME/...`."""

    def __init__(
        self,
        model: nn.Module,
        precision: Precision,
        loss_func: Callable[..., Any] | None = None,
        name: str = "main",
    ) -> None:
        self._model = model
        self._precision = precision
        self._function = loss_func or model
        self._count = getattr(self._function, "loss_counts", None)
        self._reporter = Reporter()
        self._reporter.add_observer(name, model)

    def totals(self, batches: Iterable[Any]) -> Mapping[str, int]:
        totals: Counter[str] = Counter()
        for batch in batches:
            totals[self._examples_key(batch)] += batch_size(batch)
            totals.update(self._count(batch) if self._count else {})
        return distributed.all_reduce_sum(totals)

    def _examples_key(self, batch: Any) -> str:
        """Batches of another class, such as unpaired speech, have a mean of their own."""
        return _EXAMPLES + (type(batch).__name__ if hasattr(batch, "_fields") else "")

    def forward(self, batch: Any, totals: Mapping[str, int], sums: StatisticSums) -> Tensor:
        """Return a batch's share of the loss, and add its share of the statistics to `sums`."""
        weight = batch_size(batch) / totals[self._examples_key(batch)]
        scaled = {k: weight * count for k, count in totals.items() if not k.startswith(_EXAMPLES)}
        observation: Observation = {}
        with self._reporter.scope(observation), self._precision.autocast():
            loss = self._call(self._precision.place(batch), scaled)
        sums.add(observation, weight)
        return weight * loss

    def _call(self, batch: Any, totals: Mapping[str, float]) -> Tensor:
        """Unpack a plain tuple, list or dict into arguments; pass anything else as one."""
        extra = {"totals": totals} if self._count else {}
        if type(batch) in (tuple, list):
            result = self._function(*batch, **extra)
        elif type(batch) is dict:
            result = self._function(**batch, **extra)
        else:
            result = self._function(batch, **extra)
        loss, statistics = _loss_and_statistics(result)
        if not isinstance(loss, Tensor):
            raise InputError(
                f"{type(self._model).__name__} returned no loss; give it the labels with each "
                "batch, or give the updater a loss_func"
            )
        report({"loss": loss, **statistics}, self._model)
        return loss


def _loss_and_statistics(result: Any) -> tuple[object, Mapping[str, Any]]:
    """Read a loss, a pair of it and its statistics, or a mapping such as transformers returns."""
    if isinstance(result, Mapping):
        return result.get("loss"), {key: own for key, own in result.items() if is_scalar(own)}
    if not isinstance(result, tuple | list):
        return result, {}
    return result[0], result[1] if result[1:] and isinstance(result[1], Mapping) else {}
