"""The options of decoding. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from espst.base.errors import InputError
from espst.base.options import Overrides, flags, inert, option, unsupported
from espst.data.options import Limits
from espst.devices.options import DeviceOptions
from espst.search.options import SearchOptions

VADS = "silero", "energy"


@dataclass(frozen=True, kw_only=True)
class FusionOptions:
    """Other scorers: (1 - ctc-weight) decoder + ctc-weight CTC + each LM by its weight"""

    ctc_weight: float = option("weight of CTC's prefix scores", 0.0, low=0, high=1)
    rnnlm: Path | None = option("a language model from lm_train.py, of any kind", None, bare=True)
    rnnlm_conf: Path | None = option("its model.json, if that is not beside it", None, bare=True)
    lm_weight: float = option("its weight", 0.1, low=0)
    ngram_model: Path | None = option("an ARPA file over the output's tokens", None, bare=True)
    ngram_weight: float = option("its weight", 0.1, low=0)
    api: str = option("which of ESPnet1's two searches to agree with", "v1", choices=("v1", "v2"))


@dataclass(frozen=True, kw_only=True)
class TranscriptOptions:
    """The transcript, in a model that joins a recogniser to a translator"""

    src_ngram_model: Path | None = option(
        "an ARPA file over its tokens; the best transcript is then what is translated",
        None,
        bare=True,
    )
    src_ngram_weight: float = option("that model's weight", 0.5, low=0)
    src_penalty: float = option("added to a transcript's score for each token", 1.0)


@dataclass(frozen=True, kw_only=True)
class MbrOptions:
    """Minimum Bayes risk"""

    mbr: str = option(
        "rank the beam's hypotheses by their expected score against each other",
        "none",
        choices=("none", "chrf", "bleu"),
    )
    mbr_temperature: float = option("a higher one weighs them more evenly", 1.0, low=0.001)


@dataclass(frozen=True, kw_only=True)
class SystemOptions(DeviceOptions):
    """The models, and how they search"""

    model: Path = option("a model.*.best, a snapshot, a pack or an experiment's folder")
    model_conf: Path | None = option("its model.json, if that is not beside it", None, bare=True)
    ensemble: tuple[str, ...] = option(
        "further models to search with, separated by commas", (), bare=True
    )
    model_module: str | None = option("your own package.module:Class, to allow its import", None)
    # As in ESPnet1, whose recipes run dozens of these jobs at once.
    ngpu: int | None = option("0 means cpu, and 1 cuda", 0, low=0, high=1)
    dtype: str = option(
        "precision", "float32", choices=("float32", "float64", "float16", "bfloat16")
    )
    quantize: str = option(
        "int8 is faster on a CPU, and changes scores a little", "none", choices=("none", "int8")
    )
    piece_seconds: float | None = option(
        "decode a longer utterance in pieces of about this length, cut at CTC's pauses", None, low=1
    )
    search: SearchOptions
    fusion: FusionOptions
    transcript: TranscriptOptions
    mbr_options: MbrOptions

    def __post_init__(self) -> None:
        if self.quantize != "none" and (self.device_name != "cpu" or self.dtype != "float32"):
            raise InputError("--quantize int8 is for a CPU; give --device cpu, and no --dtype")
        if self.mbr_options.mbr != "none" and self.search.beam_size == 1:
            raise InputError("--mbr needs hypotheses to choose from; give a --beam-size such as 10")


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(SystemOptions):
    """Decoding"""

    task: ClassVar[str]
    result_label: Path = option("the result JSON to write")
    batchsize: int = option("utterances at once, which changes no result; 0 chooses", 0, low=0)
    preprocess_conf: Path | None = option("steps to use instead of training's", None, bare=True)
    check_inputs: bool = option("refuse data made with another model's CMVN or dictionary", True)
    verbose: int = option("2 logs each result; 0 only warnings", 1, aliases=("-V",))
    limits: Limits

    backend: str = inert("pytorch", choices=("chainer", "pytorch"))
    debugmode: int = inert(1)
    seed: int = inert(1)

    @property
    def data_json(self) -> Path:
        raise NotImplementedError

    @property
    def language(self) -> str | None:
        return None


_TRANSLATION: Overrides = {
    "api": {"help": ""},
}
_NO_TRANSCRIPT: Overrides = {name: {"help": "", "fixed": True} for name in flags(TranscriptOptions)}


@dataclass(frozen=True, kw_only=True)
class StTransOptions(DecodeOptions):
    """Translation"""

    task: ClassVar[str] = "st"
    OVERRIDES: ClassVar[Overrides] = _TRANSLATION
    trans_json: Path = option("the data.json to translate")
    tgt_lang: str | None = option("a multilingual model's token for the language", None, bare=True)
    transcripts: bool = option("give each result CTC's transcript too, as `rec_transcript`", False)

    @property
    def data_json(self) -> Path:
        return self.trans_json

    @property
    def language(self) -> str | None:
        """ESPnet1's default is False, which configs may spell out."""
        return None if str(self.tgt_lang).lower() == "false" else self.tgt_lang


@dataclass(frozen=True, kw_only=True)
class MtTransOptions(StTransOptions):
    """Translation"""

    task: ClassVar[str] = "mt"
    OVERRIDES: ClassVar[Overrides] = {
        **_TRANSLATION,
        "penalty": {"default": 0.1},
        "maxlenratio": {"default": 3.0},
        **{
            name: {"help": "", "fixed": True}
            for name in ("preprocess_conf", "piece_seconds", "transcripts")
        },
        **_NO_TRANSCRIPT,
    }


@dataclass(frozen=True, kw_only=True)
class AsrRecogOptions(DecodeOptions):
    """Recognition"""

    task: ClassVar[str] = "asr"
    OVERRIDES: ClassVar[Overrides] = _NO_TRANSCRIPT
    recog_json: Path = option("the data.json to recognise")

    num_spkrs: int = unsupported(1)
    num_encs: int = unsupported(1)
    weights_ctc_dec: str | None = unsupported(None)
    ctc_window_margin: int = unsupported(0)
    search_type: str = unsupported("default")
    nstep: int = unsupported(1)
    prefix_alpha: int = unsupported(2)
    max_sym_exp: int = unsupported(2)
    u_max: int = unsupported(400)
    expansion_gamma: float = unsupported(2.3)
    expansion_beta: int = unsupported(2)
    score_norm: bool = unsupported(True)
    softmax_temperature: float = unsupported(1.0)
    word_rnnlm: str | None = unsupported(None)
    word_rnnlm_conf: str | None = unsupported(None)
    word_dict: str | None = unsupported(None)
    ngram_scorer: str = unsupported("part")
    streaming_mode: str | None = unsupported(None)
    streaming_window: int = unsupported(10)
    streaming_min_blank_dur: int = unsupported(10)
    streaming_onset_margin: int = unsupported(1)
    streaming_offset_margin: int = unsupported(1)
    maskctc_n_iterations: int = unsupported(10)
    maskctc_probability_threshold: float = unsupported(0.999)
    quantize_config: str | None = unsupported(None, bare=True)
    quantize_dtype: str = unsupported("qint8")
    quantize_asr_model: bool = unsupported(False)
    quantize_lm_model: bool = unsupported(False)

    @property
    def data_json(self) -> Path:
        return self.recog_json


@dataclass(frozen=True, kw_only=True)
class InferenceOptions(DeviceOptions):
    """Decoding"""

    beam_size: int | None = option("instead of the model's own", None, low=1, high=1000)
    quantize: str = option(
        "int8 is faster on a CPU, but changes some results", "none", choices=("none", "int8")
    )
    vad: str | None = option(
        "what finds the speech; by default the model's own, usually silero", None, choices=VADS
    )
    src_lang: str | None = option("the language spoken, for MMS; Whisper otherwise guesses", None)
    tgt_lang: str | None = option("the language to ask a multilingual model for", None)
    nearest: bool = option("add the most similar pair of a small recipe's own corpus", True)
    model_module: str | None = option("your own package.module:Class, to allow its import", None)

    @property
    def device_name(self) -> str:
        name = super().device_name
        return "cpu" if name == "auto" and self.quantize != "none" else name
