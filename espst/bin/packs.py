"""Commands that pack a model, and ESPnet1's command that translates one file with a pack."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.paths import running_state
from espst.base.writing import output_file
from espst.decoding.options import InferenceOptions
from espst.devices.options import DeviceOptions
from espst.packs.manifest import PackManifest

if TYPE_CHECKING:
    from espst.packs.experiment import Experiment

_PACK = "model.espst"


@dataclass(frozen=True, kw_only=True)
class PackOptions:
    """Packing"""

    output: str = option("the file to write", _PACK, aliases=("-o",))
    model_module: str | None = option("your own package.module:Class, to allow its import", None)
    manifest: PackManifest


def pack(options: PackOptions) -> None:
    _pack(options.manifest, output_file(options.output, _PACK), options.model_module)


def _pack(
    given: PackManifest, output: Path, model_module: str | None = None, extras: Sequence[Path] = ()
) -> None:
    from espst.evaluation.pack_scores import scores_to_pack
    from espst.packs.discovery import open_with_vocoder
    from espst.packs.packing import write_pack

    with open_with_vocoder(given) as experiment:
        if running_state() and given.model.is_dir() and not experiment.is_voice:
            # The recipe has trained this run, so its class is the user's own.
            model_module = model_module or experiment.config.arguments.get("model_module")
        if experiment.is_voice:
            from espst.tts.voice import Voice

            Voice.load(experiment.manifest.model, experiment.manifest.vocoder)  # they must fit
        scores = scores_to_pack(experiment, given)
        write_pack(experiment, output, model_module, extras, bool(running_state()), scores)


@dataclass(frozen=True, kw_only=True)
class PackModelOptions:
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
    manifest = PackManifest(
        model=options.model,
        rnnlm=options.lm,
        decode_config=options.decodeconf,
        cmvn=options.cmvn,
        preprocess_conf=options.preprocess_conf,
    )
    extras = list(map(Path, f"{options.dict} {options.etc} {options.results}".split()))
    extras += filter(None, [options.trainconf, options.preprocess_conf])
    _pack(manifest, Path(f"{options.outfile}.tar.gz"), extras=extras)


@dataclass(frozen=True, kw_only=True)
class TranslateWavOptions(DeviceOptions):
    wav: str = argument("the recording")
    models: str | None = option("a model.tar.gz, or a folder in DECODE_DIR/download", None)
    trans_model: Path | None = option("or else a model, beside its model.json", None)
    cmvn: Path | None = option("its CMVN statistics", None)
    decode_config: Path | None = option("its decoding config", None)
    decode_dir: Path = option("where ESPnet1 kept its downloads", Path("decode"))
    detokenize: bool | None = option("undo Moses's tokenisation, as most recipes need", None)
    do_delta: bool = inert(False)  # the model's width tells
    api: str = inert("v2")
    stage: int = inert(0)
    stop_stage: int = inert(100)
    debugmode: int = inert(1)
    verbose: int = inert(1)


def translate_wav(options: TranslateWavOptions) -> None:
    from espst.translate.engine import Engine
    from espst.translate.speech_model import SpeechModel

    with _located(options) as experiment:
        engine = Engine(experiment, InferenceOptions(device=options.device_name))
    model = SpeechModel(engine, str(options.trans_model or options.models))
    print("Translated text:", model.translate(options.wav).text)


def _located(options: TranslateWavOptions) -> "AbstractContextManager[Experiment]":
    from espst.packs.discovery import in_archive, open_experiment

    if not (name := options.trans_model or options.models):
        raise InputError("there is no model; give --models model.tar.gz, or --trans_model")
    manifest = PackManifest(
        model=Path(name),
        cmvn=options.cmvn,
        decode_config=options.decode_config,
        detokenize=options.detokenize,
    )
    if options.trans_model or manifest.model.exists():
        return open_experiment(manifest)
    if (folder := options.decode_dir / "download" / name).is_dir():
        return nullcontext(in_archive(replace(manifest, model=folder), folder))
    raise InputError(
        f"--models: {name} is no file, and espst does not download ESPnet's models; "
        "get its model.tar.gz, and give that"
    )


@dataclass(frozen=True, kw_only=True)
class CmvnOptions:
    model: Path = argument("a pack, or an experiment's folder")
    out: Path = argument("the statistics to write")
    fbank_config: Path = option("the settings that must equal the model's", Path("conf/fbank.conf"))


def copy_cmvn(options: CmvnOptions) -> None:
    from espst.packs import reuse

    reuse.copy_cmvn(options.model, options.out, options.fbank_config)
