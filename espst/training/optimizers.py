"""The optimizers and learning rate schedules that configs name, and the state kept for each."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.training.muon import Muon
from espst.training.options import OptimizerOptions

# The learning rate for an optimizer's n-th step, counted from 1.
Schedule = Callable[[int], float]
RATE_SCALE = "lr_scale"  # in a parameter group: its share of the scheduled rate


@dataclass
class OptimizerState:
    """An optimizer with its schedule, its loss scaling, its clipping norm and its counters."""

    optimizer: Optimizer
    schedule: Schedule | None
    scaler: torch.GradScaler
    grad_clip: float
    steps: int = 0
    skipped_in_a_row: int = 0

    def parameters(self) -> list[Tensor]:
        return [p for group in self.optimizer.param_groups for p in group["params"]]

    def step(self) -> None:
        self.steps += 1
        self.skipped_in_a_row = 0
        if self.schedule:
            for group in self.optimizer.param_groups:
                group["lr"] = self.schedule(self.steps) * group.get(RATE_SCALE, 1)
        self.optimizer.step()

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
        self.steps, self.skipped_in_a_row = state["steps"], state["skipped_in_a_row"]


def noam_schedule(scale: float, model_width: int, warmup: int) -> Schedule:
    """Rise linearly for `warmup` steps, then fall as 1/sqrt(step) (Vaswani et al., 2017)."""
    return lambda step: float(scale * model_width**-0.5 * min(step**-0.5, step * warmup**-1.5))


def trapezoid_schedule(peak: float, total: int, rise: float, fall: float) -> Schedule:
    """Warm up over a fraction `rise` of `total` steps, hold, and decay over the last `fall`."""
    rising, falling = max(rise * total, 1), max(fall * total, 1)
    return lambda step: peak * min(step / rising, 1, max(total + 1 - step, 1) / falling)


class SlowGroup(NamedTuple):
    """Weights whose rate follows the same schedule, but never exceeds `peak`."""

    parameters: Sequence[Tensor] = ()
    peak: float = math.inf


def make_optimizer(
    model: nn.Module,
    layers: Iterable[nn.Module],
    options: OptimizerOptions,
    width: int,
    updates: int,
    slow: SlowGroup = SlowGroup(),  # noqa: B008
    dtype: str = "float32",
) -> tuple[Optimizer, Schedule | None]:
    """Build the optimizer and its schedule. Muon applies to the weight matrices of `layers`."""
    scale = min(slow.peak / (_peak_rate(options, width) or math.inf), 1) if slow.parameters else 1
    apart = {*slow.parameters} if scale < 1 else set()
    parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad and p not in apart]
    if options.opt == "noam":
        groups, decay = [{"params": parameters}], options.weight_decay
        optimizer: Optimizer = torch.optim.AdamW(groups, 0.0, (0.9, 0.98), 1e-9, decay, fused=True)
        schedule: Schedule | None = noam_schedule(
            options.transformer_lr, width, options.transformer_warmup_steps
        )
    else:
        optimizer = _plain_optimizer(parameters, _matrices(layers) - {*slow.parameters}, options)
        schedule = _scaling_schedule(optimizer.defaults["lr"], options, updates)
    if isinstance(optimizer, Muon):
        optimizer.in_bfloat16 = dtype == "bfloat16"
    if apart:
        own = {"lr": scale * optimizer.defaults["lr"], RATE_SCALE: scale}
        optimizer.add_param_group({"params": [*slow.parameters], **own})
    return optimizer, schedule


def _peak_rate(options: OptimizerOptions, width: int) -> float:
    if options.opt == "noam":
        warmup = options.transformer_warmup_steps
        return noam_schedule(options.transformer_lr, width, warmup)(warmup)
    usual = 1.0 if options.opt in ("adadelta", "sgd") else 1e-3
    return usual if options.lr is None or options.opt == "adadelta" else options.lr


def _matrices(layers: Iterable[nn.Module]) -> set[Tensor]:
    """Return the weights of linear and convolution layers, except depthwise ones."""
    modules = (module for layer in layers for module in layer.modules())
    weights = (module.weight for module in modules if isinstance(module, nn.Linear | nn.Conv1d))
    return {weight for weight in weights if weight.shape[1] > 1}


def _plain_optimizer(
    parameters: list[Tensor], matrices: set[Tensor], options: OptimizerOptions
) -> Optimizer:
    decay, lr, group = options.weight_decay, _peak_rate(options, 0), [{"params": parameters}]
    if options.opt == "adadelta":
        return torch.optim.Adadelta(group, lr, options.rho, options.eps, decay)
    if options.opt == "sgd":
        return torch.optim.SGD(group, lr, weight_decay=decay)
    betas = options.beta1, options.beta2
    if options.opt == "muon":
        groups = ([p for p in parameters if (p in matrices) == hidden] for hidden in (False, True))
        return Muon(*groups, lr=lr, betas=betas, weight_decay=decay, fused=True)
    kind = torch.optim.AdamW if options.opt == "adamw" else torch.optim.Adam
    return kind(group, lr, betas, weight_decay=decay, fused=True)


def _scaling_schedule(peak: float, options: OptimizerOptions, updates: int) -> Schedule | None:
    if options.schedulers == "lr=trapezoid":
        return trapezoid_schedule(peak, updates, options.lr_rise_share, options.lr_fall_share)
    if options.schedulers == "lr=noam":
        return noam_schedule(peak * options.lr_noam_warmup**0.5, 1, options.lr_noam_warmup)
    if options.schedulers == "lr=cosine":
        top, length = options.lr_cosine_warmup, options.lr_cosine_total
        return lambda step: peak * (math.cos(math.pi * (step - top) / length) + 1) / 2
    return None
