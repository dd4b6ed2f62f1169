"""ESPnet1's names for packing a model, and for translating one file."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.pipeline.options import Contents, RunOptions

if TYPE_CHECKING:
    from espst.pipeline.experiment import Experiment


@dataclass(frozen=True, kw_only=True)
class PackModelOptions:
    """Arguments"""

    trainconf: Path = argument("the training config")
    decodeconf: Path = argument("the decoding config")
    cmvn: Path = argument("the CMVN statistics")
    model: Path = argument("the model, beside its model.json")
    lm: Path | None = option("a language model", None)
    preprocess_conf: Path | None = option("the preprocessing config", None)
    dict: str = option("the dictionary, or its folder", "")
    etc: str = option("further files, separated by spaces", "")
    results: str = option("files of scores, likewise", "")
    outfile: str = option("the archive's name, before .tar.gz", "model")


def pack_model(options: PackModelOptions) -> None:
    from espst.pipeline.packing import pack

    contents = Contents(
        model=options.model,
        rnnlm=options.lm,
        decode_config=options.decodeconf,
        cmvn=options.cmvn,
        preprocess_conf=options.preprocess_conf,
    )
    extras = list(map(Path, f"{options.dict} {options.etc} {options.results}".split()))
    extras += filter(None, [options.trainconf, options.preprocess_conf])
    pack(contents, Path(f"{options.outfile}.tar.gz"), extras=extras)


@dataclass(frozen=True, kw_only=True)
class TranslateWavOptions:
    """Arguments"""

    wav: str = argument("the recording")
    models: str | None = option("a model.tar.gz, or a folder in DECODE_DIR/download", None)
    trans_model: Path | None = option("or else a model, beside its model.json", None)
    cmvn: Path | None = option("its CMVN statistics", None)
    decode_config: Path | None = option("its decoding config", None)
    decode_dir: Path = option("where ESPnet1 kept its downloads", Path("decode"))
    detokenize: bool | None = option("undo Moses's tokenisation, as most recipes need", None)
    ngpu: int = option("1 decodes on the GPU", 0, low=0, high=1)
    do_delta: bool = inert(False)  # the model's width tells
    api: str = inert("v2")
    stage: int = inert(0)
    stop_stage: int = inert(100)
    debugmode: int = inert(1)
    verbose: int = inert(1)


def translate_wav(options: TranslateWavOptions) -> None:
    from espst.pipeline.model import SpeechModel
    from espst.pipeline.trained_engine import TrainedEngine

    with _located(options) as experiment:
        engine = TrainedEngine(experiment, RunOptions(ngpu=options.ngpu))
    model = SpeechModel(engine, str(options.trans_model or options.models))
    print("Translated text:", model.translate(options.wav).text)


def _located(options: TranslateWavOptions) -> "AbstractContextManager[Experiment]":
    from espst.pipeline.discovery import in_archive, located

    if not (name := options.trans_model or options.models):
        raise InputError("there is no model; give --models model.tar.gz, or --trans_model")
    contents = Contents(
        model=Path(name),
        cmvn=options.cmvn,
        decode_config=options.decode_config,
        detokenize=options.detokenize,
    )
    if options.trans_model or contents.model.exists():
        return located(contents)
    if (folder := options.decode_dir / "download" / name).is_dir():
        return nullcontext(in_archive(replace(contents, model=folder), folder))
    raise InputError(
        f"--models: {name} is no file, and espst does not download ESPnet's models; "
        "get its model.tar.gz, and give that"
    )
