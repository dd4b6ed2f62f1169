"""What the processes of a data-parallel job tell each other. One process alone is such a job too.

Every function but `rank`, `size` and `is_first` must be called by all of them, in the same order.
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


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def is_first() -> bool:
    return rank() == 0


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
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


def gathered(value: T) -> list[T]:
    """Return every process's value, in the order of their ranks."""
    values = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value)
    return values


def summed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Add up numbers by their names. A process may lack some."""
    sums: Counter[str] = Counter()
    for own in gathered(dict(values)):
        sums.update(own)
    return dict(sums)


def from_first(content: T) -> T:
    """Return the first process's tensors and plain values, so that only it need read files."""
    if size() == 1:
        return content
    torch.save(content if is_first() else None, stored := io.BytesIO())
    dist.broadcast_object_list(parcel := [stored.getvalue()])
    received: T = torch.load(io.BytesIO(parcel[0]), map_location="cpu", weights_only=True)
    return received


def shared_seed() -> int:
    """Draw from the first process's generator, the only one that a snapshot keeps."""
    return gathered(int(torch.randint(1 << 31, ())))[0]


def share_buffers(model: nn.Module) -> None:
    """Give everyone the first process's BatchNorm statistics, which are those that it saves."""
    for buffer in model.buffers() if size() > 1 else ():
        dist.broadcast(buffer, 0)


class _Holder(nn.Module):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.held = nn.ParameterList(parameters)

    def forward(self, loss: Tensor) -> Tensor:
        return loss


class GradientExchange:
    """DistributedDataParallel around one optimizer's parameters, rather than around a model.

    A loss may then come from any code, and only the one that passes through `last` is followed by
    an all-reduce, which overlaps its backward pass.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._holder = _Holder(parameters)
        self._parallel = DistributedDataParallel(self._holder, find_unused_parameters=True)

    def last(self, loss: Tensor | None) -> Tensor:
        """Make this loss's backward pass average all the gradients. None stands for no loss."""
        if loss is None:
            loss = next(p for p in self._holder.held if p.requires_grad).flatten()[:0].sum()
        marked: Tensor = self._parallel(loss)
        return marked
