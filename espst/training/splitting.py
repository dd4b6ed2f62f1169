"""Measure a batch of any structure, and cut it in two."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor


def _tensors(batch: Any) -> Iterator[Tensor]:
    if isinstance(batch, Tensor):
        yield batch
    elif isinstance(batch, dict | tuple | list):
        for item in batch.values() if isinstance(batch, dict) else batch:
            yield from _tensors(item)


def batch_size(batch: Any) -> int:
    return next((len(tensor) for tensor in _tensors(batch) if tensor.ndim), 1)


def halves(batch: Any) -> list[Any]:
    size = batch_size(batch)
    return [_part(batch, rows, size) for rows in (slice(size // 2), slice(size // 2, size))]


def _part(value: Any, rows: slice, size: int) -> Any:
    """Cut whatever has a row for each example, and keep the rest whole."""
    if hasattr(value, "part"):
        return value.part(rows)
    if isinstance(value, Tensor):
        return value[rows] if value.shape[:1] == (size,) else value
    if isinstance(value, dict):
        return {key: _part(item, rows, size) for key, item in value.items()}
    if not isinstance(value, tuple | list):
        return value
    if next(_tensors(value), None) is None:
        return value[rows] if len(value) == size else value
    items = [_part(item, rows, size) for item in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)
