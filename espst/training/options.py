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
        "precision: float16, bfloat16 and O1 to O3 are mixed precision; O0 is float32",
        "float32",
        choices=TRAIN_DTYPES,
    )


@dataclass(frozen=True, kw_only=True)
class OptimizerOptions:
    """Optimizer"""

    opt: str = option("the optimizer", "adadelta", choices=("adadelta", "adam", "adamw", "noam"))
    lr: float = option("learning rate of adam and adamw", 1e-3, low=0)
    eps: float = option("epsilon of adadelta", 1e-8, low=0)
    weight_decay: float = option("weight decay; decoupled for adamw and noam", 0.0, low=0)
    transformer_lr: float = option("scale of noam's learning rate", 10.0, low=0)
    transformer_warmup_steps: int = option("updates over which noam's rate rises", 25000, low=1)
