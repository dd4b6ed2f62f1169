"""Make the optimizers that configs name."""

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
    decay = options.weight_decay
    if options.opt == "adadelta":
        return torch.optim.Adadelta(parameters, rho=0.95, eps=options.eps, weight_decay=decay), None
    if options.opt == "noam":
        schedule = noam_schedule(
            options.transformer_lr, model_width, options.transformer_warmup_steps
        )
        adam = torch.optim.AdamW(parameters, 0.0, (0.9, 0.98), 1e-9, decay, fused=True)
        return adam, schedule
    kind = torch.optim.AdamW if options.opt == "adamw" else torch.optim.Adam
    return kind(parameters, options.lr, weight_decay=decay, fused=True), None
