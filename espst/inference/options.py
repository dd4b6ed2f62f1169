"""The options of decoding. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import inert, option, unsupported
from espst.search.options import SearchOptions


@dataclass(frozen=True, kw_only=True)
class StTransOptions:
    """Decoding"""

    model: Path = option("a model.*.best or a snapshot, with its model.json beside it")
    trans_json: Path = option("the data.json to translate")
    result_label: Path = option("the result JSON to write")
    ngpu: int = option("1 decodes on the GPU", 0, low=0)
    dtype: str = option(
        "precision", "float32", choices=("float32", "float64", "float16", "bfloat16")
    )
    batchsize: int = option("utterances at once, which changes no result; 0 chooses", 0, low=0)
    preprocess_conf: Path | None = option("steps to use instead of training's", None, bare=True)
    verbose: int = option("2 logs each translation; 0 only warnings", 1, aliases=("-V",))
    search: SearchOptions

    backend: str = inert("pytorch", choices=("chainer", "pytorch"))
    api: str = inert("v1", choices=("v1", "v2"))
    debugmode: int = inert(1)
    seed: int = inert(1)
    tgt_lang: str | None = unsupported(None)
    lm_weight: float = unsupported(0.0)
    ctc_weight: float = unsupported(0.0)
