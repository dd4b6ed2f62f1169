"""Commands that pack a model, and use it on recordings. Each imports torch only once it runs."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import argument, option
from espst.pipeline.options import Contents, RunOptions


@dataclass(frozen=True, kw_only=True)
class PackOptions:
    """Packing"""

    output: Path = option("the file to write", Path("model.espst"), aliases=("-o",))
    model_module: str | None = option("your own package.module:Class, to allow its import", None)
    contents: Contents


def pack(options: PackOptions) -> None:
    from espst.pipeline import packing

    packing.pack(options.contents, options.output, options.model_module)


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


def translate(options: ListenOptions) -> None:
    _listen(options, "translate")


def transcribe(options: ListenOptions) -> None:
    _listen(options, "transcribe")


def _listen(options: ListenOptions, task: str) -> None:
    from espst.base.memory import reuse_freed_memory
    from espst.pipeline.delivery import Delivery
    from espst.pipeline.files import listen_to_files
    from espst.pipeline.model import open_engine

    delivery = Delivery.plan(options.format, options.output, options.files)
    delivery.check(options.files, options.model)
    reuse_freed_memory()
    engine = open_engine(options.model, options.run)
    engine.prepare(task, options.model)
    listen_to_files(engine, options.files, task, delivery)
