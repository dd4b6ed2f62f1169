"""Seed, save and restore the global random generators of Python, numpy and torch."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from espst.devices.selection import CPU


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def random_state(device: torch.device = CPU) -> dict[str, Any]:
    """Return the state of the host's generators, and that of `device` under its type."""
    kind, keys, *rest = np.random.get_state()
    state = {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),  # a list loads with weights_only=True
        "torch": torch.get_rng_state(),
    }
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state(device)
    return state


def set_random_state(state: Mapping[str, Any], device: torch.device = CPU) -> None:
    """A state that was saved on another kind of device leaves this one's generator alone."""
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if (own := state.get(device.type)) is not None:
        torch.get_device_module(device).set_rng_state(own, device)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Run a model in eval mode without gradients, then restore its modes and the RNG state."""
    device = next((parameter.device for parameter in model.parameters()), CPU)
    state = random_state(device)
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode
        set_random_state(state, device)
