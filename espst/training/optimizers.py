"""Make the optimizers that configs name."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.training.muon import Muon
from espst.training.options import OptimizerOptions

# The learning rate for an optimizer's n-th step, counted from 1.
Schedule = Callable[[int], float]


def noam_schedule(scale: float, model_width: int, warmup: int) -> Schedule:
    """Rise linearly for `warmup` steps, then fall as 1/sqrt(step) (Vaswani et al., 2017)."""
    return lambda step: float(scale * model_width**-0.5 * min(step**-0.5, step * warmup**-1.5))


def trapezoid_schedule(peak: float, total: int, rise: float, fall: float) -> Schedule:
    """Rise over a share `rise` of `total` steps, stay, and fall over the last share `fall`."""
    rising, falling = max(rise * total, 1), max(fall * total, 1)
    return lambda step: peak * min(step / rising, 1, max(total + 1 - step, 1) / falling)


class Sizes(NamedTuple):
    """What schedules depend on: the model's width, and the updates in the whole run."""

    width: int
    updates: int


def make_optimizer(
    model: nn.Module, layers: Iterable[nn.Module], options: OptimizerOptions, sizes: Sizes
) -> tuple[Optimizer, Schedule | None]:
    """`layers` are the model's hidden ones, whose matrices Muon takes."""
    parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
    if options.opt == "noam":
        warmup = options.transformer_warmup_steps
        adam = torch.optim.AdamW(
            parameters, 0.0, (0.9, 0.98), 1e-9, options.weight_decay, fused=True
        )
        return adam, noam_schedule(options.transformer_lr, sizes.width, warmup)
    optimizer = _plain_optimizer(parameters, _matrices(layers), options)
    return optimizer, _scaling_schedule(optimizer.defaults["lr"], options, sizes.updates)


def _matrices(layers: Iterable[nn.Module]) -> set[Tensor]:
    """A depthwise convolution's weight is no matrix."""
    modules = (module for layer in layers for module in layer.modules())
    weights = (module.weight for module in modules if isinstance(module, nn.Linear | nn.Conv1d))
    return {weight for weight in weights if weight.shape[1] > 1}


def _plain_optimizer(
    parameters: list[Tensor], matrices: set[Tensor], options: OptimizerOptions
) -> Optimizer:
    decay, lr = options.weight_decay, options.lr
    if options.opt == "adadelta":
        return torch.optim.Adadelta(
            parameters, rho=options.rho, eps=options.eps, weight_decay=decay
        )
    if options.opt == "sgd":
        return torch.optim.SGD(parameters, 1.0 if lr is None else lr, weight_decay=decay)
    betas, lr = (options.beta1, options.beta2), 1e-3 if lr is None else lr
    if options.opt == "muon":
        groups = ([p for p in parameters if (p in matrices) == hidden] for hidden in (False, True))
        return Muon(*groups, lr=lr, betas=betas, weight_decay=decay, fused=True)
    kind = torch.optim.AdamW if options.opt == "adamw" else torch.optim.Adam
    return kind(parameters, lr, betas, weight_decay=decay, fused=True)


def _scaling_schedule(peak: float, options: OptimizerOptions, updates: int) -> Schedule | None:
    if options.schedulers == "lr=trapezoid":
        return trapezoid_schedule(peak, updates, options.lr_rise_share, options.lr_fall_share)
    if options.schedulers == "lr=noam":
        return noam_schedule(peak * options.lr_noam_warmup**0.5, 1, options.lr_noam_warmup)
    if options.schedulers == "lr=cosine":
        top, length = options.lr_cosine_warmup, options.lr_cosine_total
        return lambda step: peak * (math.cos(math.pi * (step - top) / length) + 1) / 2
    return None
