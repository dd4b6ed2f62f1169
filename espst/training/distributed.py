"""Collective operations for a data-parallel job. With one process they return at once.

All processes must call them in the same order, except for those that give a rank or the size.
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


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def is_main_process() -> bool:
    return rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the job that torchrun started, if it did."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Counts and statistics go by gloo even beside GPUs, so that they never wait for one.
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    yield
    dist.barrier()  # the first may still be writing, and torchrun gives up on a straggler
    dist.destroy_process_group()


def all_gather(value: T) -> list[T]:
    """Return every process's value, in the order of their ranks."""
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def all_reduce_sum(values: Mapping[str, Any]) -> dict[str, Any]:
    """Add up numbers by their names. A process may lack some."""
    sums: Counter[str] = Counter()
    for own in all_gather(dict(values)):
        sums.update(own)
    return dict(sums)


def broadcast(content: T) -> T:
    """Return the first process's tensors and plain values, so that only it need read files."""
    if world_size() == 1:
        return content
    torch.save(content if is_main_process() else None, stored := io.BytesIO())
    dist.broadcast_object_list(parcel := [stored.getvalue()])
    received: T = torch.load(io.BytesIO(parcel[0]), map_location="cpu", weights_only=True)
    return received


def shared_seed() -> int:
    """Draw from the first process's generator, the only one that a snapshot keeps."""
    return all_gather(int(torch.randint(1 << 31, ())))[0]


def broadcast_buffers(model: nn.Module) -> None:
    """Give everyone the first process's BatchNorm statistics, which are those that it saves."""
    for buffer in model.buffers() if world_size() > 1 else ():
        dist.broadcast(buffer, 0)


class _Holder(nn.Module):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.held = nn.ParameterList(parameters)

    def forward(self, loss: Tensor) -> Tensor:
        return loss


class GradientAllReduce:
    """DistributedDataParallel around one optimizer's parameters, rather than around a model.

    A loss may then come from any code. Only the one that passes through `after` is followed by an
    all-reduce, which overlaps its backward pass.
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
    """Each watches every backward pass, so optimizers of the same weights must share one."""
    if world_size() == 1:
        return {}
    distinct = {frozenset(own): own for own in parameters.values()}
    made = {weights: GradientAllReduce(own) for weights, own in distinct.items()}
    return {name: made[frozenset(own)] for name, own in parameters.items()}
