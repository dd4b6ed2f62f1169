"""The options of pretrained models. This module does not import torch."""

from dataclasses import dataclass

from espst.base.options import internal, option

WHISPER, CTC, TEXT = "whisper", "ctc", "text"  # the kinds of whole model
SETTINGS = "pretrained_settings", "pretrained_model_settings"  # in model.json, as JSON


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """What trains of a pretrained encoder or model"""

    pretrained_tuning: str = option(
        "its own weights, LoRA's, MMS's adapters, or none",
        "all",
        choices=("all", "lora", "adapters", "none"),
    )
    tuned_layers: int | None = option("only in this many top layers of each stack", None, low=1)
    lora_rank: int = option("the rank of LoRA's matrices", 16, low=1, high=1024)

    @property
    def is_partial(self) -> bool:
        return self.pretrained_tuning != "all" or bool(self.tuned_layers)


@dataclass(frozen=True, kw_only=True)
class PretrainedOptions:
    """A whole pretrained model"""

    pretrained_model: str | None = option(
        "Whisper, a CTC model, or a translator such as T5 or NLLB, by its name or its folder",
        None,
        bare=True,
    )
    pretrained_src_lang: str | None = option(
        "the source language for its prompt; one that it lacks gets a new token", None, bare=True
    )
    pretrained_tgt_lang: str | None = option("a translator's target language", None, bare=True)
    whisper_padding: bool = option("pad each clip to 30 s, as Whisper was trained", False)
    tuning: TuningOptions
    # What model.json keeps of it: one of the kinds, and its architecture and tokens as JSON.
    pretrained_kind: str = internal("")
    pretrained_model_settings: str = internal("")
