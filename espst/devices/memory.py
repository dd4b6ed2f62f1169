"""Recover from out-of-memory errors by splitting the batch."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor

from espst.base.errors import InputError, is_out_of_memory

logger = logging.getLogger(__name__)

_ADVICE = "drop the longest utterances, or give --checkpoint-activations true"


def _tensors(batch: Any) -> Iterator[Tensor]:
    if isinstance(batch, Tensor):
        yield batch
    elif isinstance(batch, Mapping | tuple | list):
        for item in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _tensors(item)


def batch_size(batch: Any) -> int:
    return next((len(tensor) for tensor in _tensors(batch) if tensor.ndim), 1)


def split_batch(batch: Any, advice: str = _ADVICE) -> list[Any]:
    """Halve a batch that ran out of memory. Raises InputError if it has only one example."""
    size = batch_size(batch)
    if size == 1:
        name = getattr(batch, "ids", ["one example"])[0]
        raise InputError(f"{name} does not fit in memory, even alone; {advice}")
    logger.warning("a batch of %d does not fit in memory; trying it in halves", size)
    return [_part(batch, rows, size) for rows in (slice(size // 2), slice(size // 2, size))]


def retry_on_oom(function: Callable[[Any], object], batch: Any, advice: str = _ADVICE) -> None:
    """Call `function` on a batch or, if memory runs out, on its parts."""
    try:
        function(batch)
        return
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    # This is outside the handler, because the traceback there keeps the tensors alive.
    for half in split_batch(batch, advice):
        retry_on_oom(function, half, advice)


def _part(value: Any, rows: slice, size: int) -> Any:
    """Slice every value that has a row per example, and keep the others whole."""
    if hasattr(value, "part"):
        return value.part(rows)
    if isinstance(value, Tensor):
        return value[rows] if value.shape[:1] == (size,) else value
    if isinstance(value, Mapping):
        return {key: _part(item, rows, size) for key, item in value.items()}
    if not isinstance(value, tuple | list):
        return value
    if next(_tensors(value), None) is None:
        return value[rows] if len(value) == size else value
    items = [_part(item, rows, size) for item in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)
