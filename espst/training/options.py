"""The options of the updater and of its optimizer. This module does not import torch."""

from dataclasses import dataclass

from espst.base.options import option

TRAIN_DTYPES = ("float32", "float64", "float16", "bfloat16", "O0", "O1", "O2", "O3")


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    """Updates"""

    accum_grad: int = option("batches whose gradients make one update", 1, low=1)
    grad_clip: float = option("largest gradient norm; 0 turns clipping off", 5.0, low=0)
    grad_noise: bool = option("add decaying Gaussian noise to the gradients", False)
    train_dtype: str = option(
        "precision: float16, bfloat16 and O1 to O3 are mixed precision; O0 is float32; auto is "
        "bfloat16 where the hardware has it, and float32 elsewhere",
        "float32",
        choices=(*TRAIN_DTYPES, "auto"),
    )
    ema_decay: float = option(
        "validate and save a moving average of the weights with this decay, such as 0.999",
        0.0,
        low=0,
        high=0.99999,
    )
    checkpoint_activations: bool = option(
        "recompute each layer in the backward pass, for less memory and more time", False, free=True
    )
    compile: bool = option("compile the layers with torch.compile", False, free=True)


@dataclass(frozen=True, kw_only=True)
class OptimizerOptions:
    """Optimizer"""

    opt: str = option(
        "the optimizer", "adadelta", choices=("adadelta", "adam", "adamw", "muon", "noam", "sgd")
    )
    lr: float | None = option("learning rate; by default 0.001, or 1 for sgd", None, low=0)
    beta1: float = option("decay of adam's and adamw's mean gradient", 0.9, low=0, high=0.99999)
    beta2: float = option("decay of their mean square", 0.999, low=0, high=0.99999)
    rho: float = option("decay of adadelta's means", 0.95, low=0, high=1)
    eps: float = option("epsilon of adadelta", 1e-8, low=0)
    weight_decay: float = option("weight decay; decoupled for adamw, muon and noam", 0.0, low=0)
    transformer_lr: float = option("scale of noam's learning rate", 10.0, low=0)
    transformer_warmup_steps: int = option("updates over which noam's rate rises", 25000, low=1)
    schedulers: str = option(
        "a schedule that scales lr",
        "lr=none",
        choices=("lr=none", "lr=noam", "lr=cosine", "lr=trapezoid"),
    )
    lr_noam_warmup: int = option("update at which lr=noam peaks", 1000, low=1)
    lr_cosine_warmup: int = option("update at which lr=cosine peaks", 1000, low=0)
    lr_cosine_total: int = option("updates from there until it reaches 0", 100_000, low=1)
    lr_rise_share: float = option("share of the run that lr=trapezoid rises in", 0.1, low=0, high=1)
    lr_fall_share: float = option("share, at the end, in which it falls to 0", 0.5, low=0, high=1)

    @property
    def is_scheduled(self) -> bool:
        return self.opt == "noam" or self.schedulers != "lr=none"
