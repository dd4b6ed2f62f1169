"""The options of semi_asr_train.py and semi_st_train.py. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, option
from espst.tasks.seq2seq_options import AsrTrainOptions, Seq2SeqTrainOptions, StTrainOptions


@dataclass(frozen=True, kw_only=True)
class AdversarialOptions:
    """The method adversarial"""

    unpaired_text: Path | None = option(
        "real sentences, one a line, as tokens separated by spaces", None, free=True
    )
    text_batch_size: int = option("sentences in a batch of them", 64, low=1)
    gan_steps: int = option("the discriminator's steps for each of the model's", 1, low=1, high=100)
    gan_lr: float = option("the rate of its optimizer, Adam; the model's is lr", 0.02, low=0)
    gan_penalty: float = option("weight of its gradient penalty", 1.0, low=0)
    gan_context: int = option("tokens that it sees at once", 2, low=1, high=100)
    gan_units: int = option("its units", 128, low=1, high=10_000)


@dataclass(frozen=True, kw_only=True)
class EodmOptions:
    """The method eodm"""

    ngrams: Path | None = option("what `espst count_ngrams` made of a text", None, free=True)
    eodm_memory: float = option(
        "how much of the model's earlier counts each update keeps; 0 matches each batch alone",
        0.9,
        low=0,
        high=0.9999,
    )


@dataclass(frozen=True, kw_only=True)
class UnpairedOptions:
    """Untranscribed speech and unpaired text"""

    method: str = option("how they are compared", choices=("adversarial", "eodm"))
    unpaired_json: Path = option("the speech's data.json; any texts in it are unused", free=True)
    unpaired_batch_size: int = option(
        "utterances in a batch of it; by default it is batched as the pairs are", 0, low=0
    )
    unpaired_weight: float = option(
        "weight of the adversarial loss, or in eodm the factor on the learning rate", 1.0, low=0
    )
    supervised_iters: int = option("updates on the pairs alone, at the start", 0, low=0)
    model_init: Path | None = option("a model to take all the weights from", None, bare=True)
    text_side: str = option(
        "what the text is like, and so which CTC is compared with it",
        "transcript",
        choices=("transcript", "translation"),
    )
    adversarial: AdversarialOptions
    eodm: EodmOptions

    def __post_init__(self) -> None:
        if self.method == "adversarial" and not self.adversarial.unpaired_text:
            raise InputError("the method adversarial needs real sentences; give --unpaired-text")
        if self.method == "eodm" and not self.eodm.ngrams:
            raise InputError("the method eodm needs --ngrams; make them with `espst count_ngrams`")


_ERROR_RATES: Overrides = {name: {"default": True} for name in ("report_cer", "report_wer")}


class SemiTrainOptions(Seq2SeqTrainOptions):
    task_class: ClassVar[str] = "espst.semisupervised.task:SemiSupervisedTask"
    unpaired: UnpairedOptions

    @property
    def label(self) -> str:
        return f"{self.task} by {self.unpaired.method}"


@dataclass(frozen=True, kw_only=True)
class SemiAsrTrainOptions(AsrTrainOptions, SemiTrainOptions):
    """Semi-supervised recognition"""

    OVERRIDES: ClassVar[Overrides] = {
        **AsrTrainOptions.OVERRIDES,
        **_ERROR_RATES,
        "text_side": {"help": "", "fixed": True},
    }
    unpaired: UnpairedOptions


@dataclass(frozen=True, kw_only=True)
class SemiStTrainOptions(StTrainOptions, SemiTrainOptions):
    """Semi-supervised translation"""

    OVERRIDES: ClassVar[Overrides] = _ERROR_RATES
    unpaired: UnpairedOptions
