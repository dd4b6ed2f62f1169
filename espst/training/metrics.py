"""Validation metrics, each with its direction: whether higher or lower is better."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """A value that validation reports as `validation/main/NAME`, and the plot that shows it."""

    name: str
    direction: Literal["min", "max"]
    plot: str

    @classmethod
    def named(cls, name: str) -> "Metric":
        """Infer a metric from its name: accuracy and BLEU are maximised, the rest minimised."""
        rises = "acc" in name or "bleu" in name
        plot = "cer" if name in ("wer", "per") else name.partition("_")[0]
        return cls(name, "max" if rises else "min", plot)

    @property
    def training_key(self) -> str:
        return f"main/{self.name}"

    @property
    def validation_key(self) -> str:
        return f"validation/main/{self.name}"


LOSS, ACC, BLEU = map(Metric.named, ("loss", "acc", "bleu"))
