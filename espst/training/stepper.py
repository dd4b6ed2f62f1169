"""One optimizer's step, from losses to new weights."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from espst.base.errors import InputError
from espst.training.optimizers import Schedule

logger = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20


def noise_deviation(step: int) -> float:
    """Annealed as in Neelakantan et al. (2015), with ESPnet1's constants."""
    return float((step // 100 + 1) ** -0.55)


@dataclass
class Stepper:
    """An optimizer with its schedule, loss scaling, gradient noise, clipping and NaN guard."""

    optimizer: torch.optim.Optimizer
    schedule: Schedule | None
    scaler: torch.GradScaler
    clip: float
    noise: bool
    steps: int = 0
    skipped_in_a_row: int = 0

    def step(self, losses: Iterable[Tensor]) -> bool:
        """Follow the gradient of the losses' sum, unless it is not finite. Say if we did."""
        # Clearing now, rather than after the step, leaves the gradients for extensions to see.
        self.optimizer.zero_grad()
        for loss in losses:
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        finite = self._prepare_gradients()
        if finite:
            self.steps += 1
            self.skipped_in_a_row = 0
            if self.schedule:
                for group in self.optimizer.param_groups:
                    group["lr"] = self.schedule(self.steps)
            self.optimizer.step()
        elif self.scaler.get_scale() <= 1:  # above that, the scaler is still finding its range
            self._count_skip()
        self.scaler.update()
        return finite

    def _prepare_gradients(self) -> bool:
        groups = self.optimizer.param_groups
        parameters = [p for group in groups for p in group["params"] if p.grad is not None]
        if self.noise:
            for parameter in parameters:
                parameter.grad.add_(torch.randn_like(parameter), alpha=noise_deviation(self.steps))
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in parameters])
        if not torch.isfinite(norm):
            return False
        if 0 < self.clip < norm:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.clip, norm)
        return True

    def _count_skip(self) -> None:
        self.skipped_in_a_row += 1
        if self.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
            raise InputError(
                f"the gradient was NaN or infinite {self.skipped_in_a_row} times in a row, so "
                "training has diverged; lower the learning rate or check the data"
            )
        logger.warning("the gradient is NaN or infinite; this update is skipped")

    def state_dict(self) -> dict[str, Any]:
        return {
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "steps": self.steps,
            "skipped_in_a_row": self.skipped_in_a_row,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.steps = state["steps"]
        self.skipped_in_a_row = state["skipped_in_a_row"]
