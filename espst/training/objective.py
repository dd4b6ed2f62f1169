"""Compute the loss over accumulated batches and processes as if they formed one batch.

Each batch contributes a share, and the shares add up. A plain model's share is its loss weighted
by the batch's size. A model whose loss is a mean over something else, such as tokens, defines
`loss_counts(batch)`; it is then called with `totals=`, the sum of those counts over all the
batches, and returns its share itself.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from torch import Tensor, nn

from espst.devices.memory import batch_size
from espst.devices.precision import Precision
from espst.training import distributed
from espst.training.reporter import Observation, Reporter, is_scalar, report

_EXAMPLES = "examples"


class StatisticSums:
    """Sums statistics on their device, to avoid a synchronisation with the host for each batch."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = {}

    def add(self, observation: Observation, weight: float) -> None:
        for key, value in observation.items():
            if is_scalar(value):
                value = value.double().reshape(()) if isinstance(value, Tensor) else float(value)
                self._sums[key] = self._sums.get(key, 0.0) + weight * value

    def over_all_processes(self) -> dict[str, float]:
        return distributed.all_reduce_sum({key: float(value) for key, value in self._sums.items()})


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
            totals.update(self._count(batch) if self._count else {_EXAMPLES: batch_size(batch)})
        return distributed.all_reduce_sum(totals)

    def forward(self, batch: Any, totals: Mapping[str, int], sums: StatisticSums) -> Tensor:
        """Return a batch's share of the loss, and add its share of the statistics to `sums`."""
        weight = 1 if self._count else batch_size(batch) / totals[_EXAMPLES]
        observation: Observation = {}
        with self._reporter.scope(observation), self._precision.autocast():
            loss = self._call(self._precision.place(batch), totals)
        sums.add(observation, weight)
        return weight * loss

    def _call(self, batch: Any, totals: Mapping[str, int]) -> Tensor:
        """Unpack a plain tuple, list or dict into arguments; pass anything else as one."""
        extra = {"totals": totals} if self._count else {}
        if type(batch) in (tuple, list):
            result = self._function(*batch, **extra)
        elif type(batch) is dict:
            result = self._function(**batch, **extra)
        else:
            result = self._function(batch, **extra)
        loss: Tensor = result if isinstance(result, Tensor) else result[0]
        statistics = {} if isinstance(result, Tensor) else result[1]
        report({"loss": loss, **statistics}, self._model)
        return loss
