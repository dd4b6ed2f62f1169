"""Compile a model's repeated layers, or have them recompute their activations."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


@contextmanager
def _keeping_buffers(layer: nn.Module) -> Iterator[None]:
    """BatchNorm must not count a batch twice."""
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
    """Layers of one kind share their compiled code, for any batch size and length.

    Evaluation stays eager: it would be compiled again, and its plots need hooks to run.
    """
    eager, compiled = layer.forward, torch.compile(layer.forward, dynamic=True)
    vars(layer)["forward"] = lambda *arguments: (compiled if layer.training else eager)(*arguments)
