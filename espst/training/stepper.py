"""One optimizer's step, from losses to new weights."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import InitVar, dataclass
from typing import Any

import torch
from torch import Tensor

from espst.base.errors import InputError, is_out_of_memory
from espst.training import distributed
from espst.training.distributed import GradientExchange
from espst.training.optimizers import Schedule

logger = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20

Exchanges = dict[frozenset[Tensor], GradientExchange]


def noise_deviation(step: int) -> float:
    """Annealed as in Neelakantan et al. (2015), with ESPnet1's constants."""
    return float((step // 100 + 1) ** -0.55)


@contextmanager
def _beyond_retrying() -> Iterator[None]:
    """Once gradients are being exchanged or applied, an update cannot start again."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "memory ran out while the gradients were being exchanged or applied; lower "
            "--batch-size or the model's size, and resume with --on-change continue"
        ) from None


@dataclass
class Stepper:
    """An optimizer with its schedule, loss scaling, gradient noise, clipping and NaN guard."""

    optimizer: torch.optim.Optimizer
    schedule: Schedule | None
    scaler: torch.GradScaler
    clip: float
    noise: bool
    exchanges: InitVar[Exchanges]
    steps: int = 0
    skipped_in_a_row: int = 0

    def __post_init__(self, exchanges: Exchanges) -> None:
        # An exchange watches every backward pass, so optimizers of the same weights must share one.
        weights = frozenset(self._parameters())
        if distributed.size() > 1 and weights not in exchanges:
            exchanges[weights] = GradientExchange(self._parameters())
        self._exchange = exchanges.get(weights)

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.optimizer.param_groups for p in group["params"]]

    def step(self, losses: Iterable[Tensor], count: int | None = None) -> bool:
        """Follow the gradient of the losses' sum, unless it is not finite. Say if we did."""
        # Clearing now, rather than after the step, leaves the gradients for extensions to see.
        self.optimizer.zero_grad()
        self._backward(losses, count)
        with _beyond_retrying():
            return self._apply()

    def _apply(self) -> bool:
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

    def _backward(self, losses: Iterable[Tensor], count: int | None) -> None:
        """Add up the gradients of all the losses, of all the processes."""
        exchange = self._exchange
        for number, loss in enumerate(losses, 1):
            # The exchange takes the mean over the processes.
            scaled = self.scaler.scale(loss * distributed.size() if exchange else loss)
            if exchange and number == count:
                with _beyond_retrying():
                    exchange.last(scaled).backward()
            else:
                scaled.backward()
        if exchange and not count:
            with _beyond_retrying():
                self.scaler.scale(exchange.last(None)).backward()

    def _prepare_gradients(self) -> bool:
        parameters = [p for p in self._parameters() if p.grad is not None]
        if self.noise and parameters:
            self._add_noise(parameters)
        total = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        norm = float(total)  # an update's one wait for the device
        if not math.isfinite(norm):
            return False
        if 0 < self.clip < norm:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.clip, total)
        return True

    def _add_noise(self, parameters: list[Tensor]) -> None:
        """Every process must add the same, or their weights would drift apart."""
        generator = torch.Generator(parameters[0].device).manual_seed(distributed.shared_seed())
        for gradient in (p.grad for p in parameters if p.grad is not None):
            noise = torch.empty_like(gradient).normal_(generator=generator)
            gradient.add_(noise, alpha=noise_deviation(self.steps))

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
