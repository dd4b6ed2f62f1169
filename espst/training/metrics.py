"""Validation metrics, each with its direction: whether higher or lower is better."""

import re
from typing import Literal, NamedTuple

# The words that mark a metric as better when it is higher. Losses, perplexities, error rates and
# anything unknown are better when they are lower.
_HIGHER_IS_BETTER = {"acc", "accuracy", "bleu", "chrf", "f1", "precision", "recall", "auc"}
_HIGHER_IS_BETTER |= {"sdr", "snr", "stoi", "pesq"}
_PLOTS = {"wer": "cer", "per": "cer", "si_sdr": "si_sdr"}


class Metric(NamedTuple):
    """A value that validation reports as `validation/main/NAME`, and the plot that shows it."""

    name: str
    direction: Literal["min", "max"]
    plot: str

    @classmethod
    def named(cls, name: str) -> "Metric":
        words = set(re.split(r"[\W_]", name.lower()))
        rises = "loss" not in words and words & _HIGHER_IS_BETTER
        return cls(name, "max" if rises else "min", _PLOTS.get(name, name.partition("_")[0]))

    @property
    def training_key(self) -> str:
        return f"main/{self.name}"

    @property
    def validation_key(self) -> str:
        return f"validation/main/{self.name}"


LOSS, ACC, BLEU = map(Metric.named, ("loss", "acc", "bleu"))
