"""A model's loss over several batches, as if they were one.

Each batch contributes a share, and the shares add up. A plain model's share is its loss weighted
by the batch's size. A model whose loss is a mean over something else, such as tokens, defines
`loss_counts(batch)`; it is then called with `totals=`, the sum of those counts over all the
batches, and returns its share itself.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor, nn

from espst.training.precision import Precision
from espst.training.reporter import Observation, Reporter, report, scalars

_EXAMPLES = "examples"


def _tensors(batch: Any) -> Iterator[Tensor]:
    if isinstance(batch, Tensor):
        yield batch
    elif isinstance(batch, dict | tuple | list):
        for item in batch.values() if isinstance(batch, dict) else batch:
            yield from _tensors(item)


def _size(batch: Any) -> int:
    return next((len(tensor) for tensor in _tensors(batch) if tensor.ndim), 1)


class Objective:
    """Calls a model, or `loss_func` in its place, and names what it reports `main/...`."""

    def __init__(
        self, model: nn.Module, precision: Precision, loss_func: Callable[..., Any] | None = None
    ) -> None:
        self._model = model
        self._precision = precision
        self._function = loss_func or model
        self._count = getattr(self._function, "loss_counts", None)
        self._reporter = Reporter()
        self._reporter.add_observer("main", model)

    def totals(self, batches: Iterable[Any]) -> Mapping[str, int]:
        totals: Counter[str] = Counter()
        for batch in batches:
            totals.update(self._count(batch) if self._count else {_EXAMPLES: _size(batch)})
        return totals

    def shares(
        self, batches: Iterable[Any], totals: Mapping[str, int], sums: dict[str, float]
    ) -> Iterator[Tensor]:
        """Yield each batch's share of the loss, adding its share of the statistics to `sums`."""
        for batch in batches:
            weight = 1 if self._count else _size(batch) / totals[_EXAMPLES]
            observation: Observation = {}
            with self._reporter.scope(observation), self._precision.autocast():
                loss = self._call(self._precision.place(batch), totals)
            for key, value in scalars(observation).items():
                sums[key] = sums.get(key, 0.0) + weight * value
            yield weight * loss

    def _call(self, batch: Any, totals: Mapping[str, int]) -> Tensor:
        """Spread a plain tuple, list or dict over the arguments; pass anything else whole."""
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
