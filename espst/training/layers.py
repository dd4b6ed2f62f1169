"""Apply torch.compile or activation checkpointing to a model's repeated layers."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


@contextmanager
def _keeping_buffers(layer: nn.Module) -> Iterator[None]:
    """Restore the buffers afterwards, so that BatchNorm does not count a recomputed batch."""
    kept = [(buffer, buffer.clone()) for buffer in layer.buffers()]
    try:
        yield
    finally:
        for buffer, before in kept:
            buffer.data.copy_(before)


def recompute_activations(layer: nn.Module) -> None:
    """Keep only the layer's inputs, and run it again in the backward pass."""
    forward = layer.forward

    @functools.wraps(forward)
    def checkpointed(*arguments: Any) -> Any:
        if not torch.is_grad_enabled():
            return forward(*arguments)
        return checkpoint(
            forward,
            *arguments,
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), _keeping_buffers(layer)),
        )

    vars(layer)["forward"] = checkpointed


def compile_layer(layer: nn.Module) -> None:
    """Compile a layer for training. Layers of one class share the code, for any input shape.

    Evaluation stays eager: it would need another compilation, and attention plots rely on hooks.
    """
    eager, compiled = layer.forward, torch.compile(layer.forward, dynamic=True)
    vars(layer)["forward"] = lambda *arguments: (compiled if layer.training else eager)(*arguments)
