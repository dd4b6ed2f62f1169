"""Collective operations for a data-parallel job. With no process group they return at once.

All processes must call them in the same order, except for the rank and world size queries.
"""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")


def _has_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def world_size() -> int:
    return dist.get_world_size() if _has_group() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def is_main_process() -> bool:
    return rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Initialise the process group, even of one process if torchrun started that."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 and "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    # CPU tensors (counts and statistics) use gloo even in a GPU job, so they never wait for a GPU.
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    yield
    dist.barrier()  # rank 0 may still be writing, and torchrun times out on a straggler
    dist.destroy_process_group()


def all_gather(value: T) -> list[T]:
    """Return every process's value, in the order of their ranks."""
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def all_reduce_sum(values: Mapping[str, Any]) -> dict[str, Any]:
    """Sum values by name over all processes. A process may lack some names."""
    sums: Counter[str] = Counter()
    for own in all_gather(dict(values)):
        sums.update(own)
    return dict(sums)


def all_reduce(tensor: Tensor) -> Tensor:
    """Sum a contiguous tensor over all processes, in place and on its device."""
    if _has_group():
        dist.all_reduce(tensor)
    return tensor


def broadcast(content: T) -> T:
    """Send rank 0's tensors and plain values to all, so that only rank 0 needs to read files."""
    if world_size() == 1:
        return content
    torch.save(content if is_main_process() else None, stored := io.BytesIO())
    dist.broadcast_object_list(parcel := [stored.getvalue()])
    received: T = torch.load(io.BytesIO(parcel[0]), map_location="cpu", weights_only=True)
    return received


def shared_seed() -> int:
    """Return a seed drawn by rank 0, whose RNG state is the only one in a snapshot."""
    return all_gather(int(torch.randint(1 << 31, ())))[0]


def broadcast_buffers(model: nn.Module) -> None:
    """Copy rank 0's buffers, such as BatchNorm statistics, to all; they are the ones saved."""
    for buffer in model.buffers() if _has_group() else ():
        dist.broadcast(shared := buffer.contiguous(), 0)  # NCCL takes no other layout
        buffer.copy_(shared)


class _Holder(nn.Module):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.held = nn.ParameterList(parameters)

    def forward(self, loss: Tensor) -> Tensor:
        return loss


class GradientAllReduce:
    """DistributedDataParallel around one optimizer's parameters, rather than around a model.

    The loss can therefore be computed by any code. Only a loss that is passed through `after`
    triggers the all-reduce, which overlaps its backward pass.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._holder = _Holder(parameters)
        self._parallel = DistributedDataParallel(self._holder, find_unused_parameters=True)

    def after(self, loss: Tensor | None, scaler: torch.GradScaler) -> Tensor:
        """Make this loss's backward pass average all the gradients. None stands for no loss."""
        if loss is None:
            trained = next(p for p in self._holder.held if p.requires_grad)
            loss = scaler.scale(trained.flatten()[:0].sum())  # a scaler starts at its first use
        marked: Tensor = self._parallel(loss)
        return marked


def all_reduces_for(parameters: Mapping[str, list[Tensor]]) -> dict[str, GradientAllReduce]:
    """Make an all-reduce per optimizer. Those with the same weights must share its hooks."""
    if not _has_group():
        return {}
    distinct = {frozenset(own): own for own in parameters.values()}
    made = {weights: GradientAllReduce(own) for weights, own in distinct.items()}
    return {name: made[frozenset(own)] for name, own in parameters.items()}
