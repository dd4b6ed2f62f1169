"""Perplexity, which unlike a loss does not add up over batches."""

import math
from collections.abc import Callable

from espst.training.extension import PRIORITY_EDITOR, make_extension
from espst.training.trainer import Trainer

_LARGEST_EXPONENT = 700.0


def perplexity_of(nll: float) -> float:
    return math.exp(min(nll, _LARGEST_EXPONENT))


def perplexity() -> Callable[[Trainer], None]:
    """Return an extension that turns each observed `nll`, a mean over tokens, into `ppl`."""

    @make_extension(priority=PRIORITY_EDITOR, default_name="perplexity")
    def edit(trainer: Trainer) -> None:
        observation = trainer.observation
        for side in ("main", "validation/main"):
            if f"{side}/nll" in observation:
                observation[f"{side}/ppl"] = perplexity_of(observation.pop(f"{side}/nll"))

    return edit
