"""Make the optimizers that configs name."""

import math
from collections.abc import Callable, Iterable

import torch
from torch.optim import Optimizer

from espst.training.options import OptimizerOptions

# The learning rate for an optimizer's n-th step, counted from 1.
Schedule = Callable[[int], float]


def noam_schedule(scale: float, model_width: int, warmup: int) -> Schedule:
    """Rise linearly for `warmup` steps, then fall as 1/sqrt(step) (Vaswani et al., 2017)."""
    return lambda step: float(scale * model_width**-0.5 * min(step**-0.5, step * warmup**-1.5))


def make_optimizer(
    parameters: Iterable[torch.Tensor], options: OptimizerOptions, model_width: int
) -> tuple[Optimizer, Schedule | None]:
    if options.opt == "noam":
        warmup = options.transformer_warmup_steps
        adam = torch.optim.AdamW(
            parameters, 0.0, (0.9, 0.98), 1e-9, options.weight_decay, fused=True
        )
        return adam, noam_schedule(options.transformer_lr, model_width, warmup)
    optimizer = _plain_optimizer(parameters, options)
    return optimizer, _scaling_schedule(optimizer.defaults["lr"], options)


def _plain_optimizer(parameters: Iterable[torch.Tensor], options: OptimizerOptions) -> Optimizer:
    decay, lr = options.weight_decay, options.lr
    if options.opt == "adadelta":
        return torch.optim.Adadelta(
            parameters, rho=options.rho, eps=options.eps, weight_decay=decay
        )
    if options.opt == "sgd":
        return torch.optim.SGD(parameters, 1.0 if lr is None else lr, weight_decay=decay)
    kind = torch.optim.AdamW if options.opt == "adamw" else torch.optim.Adam
    betas = options.beta1, options.beta2
    return kind(parameters, 1e-3 if lr is None else lr, betas, weight_decay=decay, fused=True)


def _scaling_schedule(peak: float, options: OptimizerOptions) -> Schedule | None:
    if options.schedulers == "lr=noam":
        return noam_schedule(peak * options.lr_noam_warmup**0.5, 1, options.lr_noam_warmup)
    if options.schedulers == "lr=cosine":
        top, length = options.lr_cosine_warmup, options.lr_cosine_total
        return lambda step: peak * (math.cos(math.pi * (step - top) / length) + 1) / 2
    return None
