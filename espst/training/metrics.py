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
    def named(cls, text: str) -> "Metric":
        """`NAME:max` and `NAME:min` give the direction. Otherwise the name's words tell it."""
        name = re.sub(r":(min|max)$", "", text)
        words = set(re.split(r"[\W_]", name.lower()))
        rises = "loss" not in words and words & _HIGHER_IS_BETTER
        rises_as_told = rises if name == text else text.endswith("max")
        plot = _PLOTS.get(name, name.partition("_")[0])
        return cls(name, "max" if rises_as_told else "min", plot)

    @property
    def training_key(self) -> str:
        return f"main/{self.name}"

    @property
    def validation_key(self) -> str:
        return f"validation/main/{self.name}"


def plot_of(key: str) -> str:
    """Name the plot of any value in the log. Losses share one, and so do accuracies."""
    name = key.removeprefix("validation/").removeprefix("main/")
    plot = Metric.named(name).plot
    return re.sub(r"[^\w-]+", "_", plot if plot in ("loss", "acc", "cer") else name)


def is_curve(key: str) -> bool:
    is_a_place = key in ("epoch", "iteration", "elapsed_time")
    return not (is_a_place or key.startswith("earlier_validation/"))


LOSS, ACC, BLEU = map(Metric.named, ("loss", "acc", "bleu"))
