"""What a pack holds, and how a model is run. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option

NO_CMVN = Path("none")


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What goes in. What is not given is looked for where recipes put it"""

    model: Path = argument("an experiment's folder, a model in one, or a model.tar.gz")
    ensemble: tuple[str, ...] = option("further models, separated by commas", (), bare=True)
    rnnlm: Path | None = option("a language model to decode with", None)
    vocoder: Path | None = option("for a synthesiser: the vocoder's model or folder", None)
    decode_config: Path | None = option("the options of the search", None)
    cmvn: Path | None = option("the statistics that the dump was made with, or none", None)
    fbank_config: Path | None = option("the options of the filterbanks", None)
    pitch_config: Path | None = option("those of the pitch tracker", None)
    pitch_postprocess_config: Path | None = option("those of the pitch features", None)
    preprocess_conf: Path | None = option("steps to use instead of training's", None)
    pretrained: str | None = option("the frozen encoder whose features the model reads", None)
    pretrained_layers: int | None = option("how many of its layers", None, low=1)
    bpemodel: Path | None = option("the SentencePiece model", None)
    detokenize: bool | None = option("undo Moses's tokenisation, as most recipes need", None)
    tgt_lang: str | None = option("the translations' language, for that; or else English", None)
    src_lang: str | None = option("the transcripts' language, likewise", None)
    typical_seconds: float | None = option(
        "the length to cut recordings to; by default the validation set's median", None, low=0.1
    )
    length_spread: float | None = option("the deviation of its logarithm", None, low=0.05)

    @property
    def is_tokenised(self) -> bool:
        return self.detokenize is not False


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Decoding"""

    beam_size: int | None = option("instead of the model's own", None, low=1, high=1000)
    ngpu: int = option("1 decodes on the GPU", 0, low=0, high=1)
    quantize: str = option(
        "int8 is faster on a CPU, but changes some results", "none", choices=("none", "int8")
    )
    src_lang: str | None = option("the language spoken, which Whisper otherwise guesses", None)
    tgt_lang: str | None = option("the language to ask a multilingual model for", None)
    model_module: str | None = option("your own package.module:Class, to allow its import", None)
