"""Commands that pack a model, and use it on recordings. Each imports torch only once it runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.writing import output_file
from espst.pipeline.options import Contents, RunOptions
from espst.pipeline.result import Result

_PACK = "model.espst"


@dataclass(frozen=True, kw_only=True)
class PackOptions:
    """Packing"""

    output: str = option("the file to write", _PACK, aliases=("-o",))
    model_module: str | None = option("your own package.module:Class, to allow its import", None)
    contents: Contents


def pack(options: PackOptions) -> None:
    from espst.pipeline import packing

    packing.pack(options.contents, output_file(options.output, _PACK), options.model_module)


@dataclass(frozen=True, kw_only=True)
class ListenOptions:
    """Recordings"""

    files: list[str] = argument("sound or video files, at any rate and of any length")
    model: str = option("a pack, an experiment's folder, or a Whisper model's name or folder")
    format: str | None = option(
        "by default text, or as --output ends", None, choices=("text", "json", "srt", "vtt")
    )
    output: str | None = option(
        "a file, or a FOLDER/ for one each; by default standard output", None, aliases=("-o",)
    )
    run: RunOptions


@dataclass(frozen=True, kw_only=True)
class TranslateOptions(ListenOptions):
    """Recordings"""

    speak: Path | None = option(
        "translate: a synthesiser, to read each into NAME.spoken.wav or --output FILE.wav", None
    )
    speaker: str | None = option("whose voice, if it has several; by default the first", None)


def translate(options: TranslateOptions) -> None:
    if options.speaker and not options.speak:
        raise InputError("--speaker chooses a synthesiser's voice; give --speak MODEL too")
    _listen(options, "translate", options.speak, options.speaker)


def transcribe(options: ListenOptions) -> None:
    _listen(options, "transcribe")


def _listen(
    options: ListenOptions, task: str, speak: Path | None = None, speaker: str | None = None
) -> None:
    from espst.base.memory import reuse_freed_memory
    from espst.pipeline.delivery import Delivery
    from espst.pipeline.files import listen_to_files
    from espst.pipeline.model import open_engine
    from espst.pipeline.speaking import Reader, is_wav, open_voice, spoken_paths

    wav = Path(options.output) if speak and options.output and is_wav(options.output) else None
    delivery = Delivery.plan(options.format, None if wav else options.output, options.files)
    delivery.check(options.files, options.model)
    reader = None
    if speak:
        paths = spoken_paths(options.files, wav, delivery)
        voice = open_voice(speak, None, options.run.ngpu)
        reader = Reader(voice, voice.speaker(speaker), paths)
    reuse_freed_memory()
    engine = open_engine(options.model, options.run)
    engine.prepare(task, options.model)

    def deliver(results: Iterator[Result]) -> None:
        delivery.write(map(reader.read, results) if reader else results)

    listen_to_files(engine, options.files, task, deliver)
