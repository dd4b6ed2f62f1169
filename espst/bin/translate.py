"""Commands that translate or transcribe recordings. Each imports torch only once it runs."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from espst.annotations.result import Result
from espst.base.errors import FailedFiles, InputError
from espst.base.options import argument, option
from espst.decoding.options import InferenceOptions
from espst.translate.output_writer import SUFFIXES, OutputWriter

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RecordingOptions:
    """Recordings"""

    files: list[str] = argument("sound or video files, at any rate and of any length")
    model: str = option("a pack, an experiment's folder, or a Whisper model's name or folder")
    format: str | None = option("by default text, or --output's end", None, choices=tuple(SUFFIXES))
    output: str | None = option(
        "a file, or a FOLDER/ for one each; by default standard output", None, aliases=("-o",)
    )
    track: int | None = option("a video's sound track, from 1; or else its default", None, low=1)
    run: InferenceOptions


@dataclass(frozen=True, kw_only=True)
class TranslateOptions(RecordingOptions):
    """Recordings"""

    speak: Path | None = option(
        "translate: a synthesiser, to read each into NAME.spoken.wav or --output FILE.wav", None
    )
    speaker: str | None = option("whose voice, if it has several; by default the first", None)


def translate(options: TranslateOptions) -> None:
    if options.speaker and not options.speak:
        raise InputError("--speaker chooses a synthesiser's voice; give --speak MODEL too")
    if not options.speak:
        _decode_files(options, "translate", _writer(options, options.output))
        return
    from espst.tts.speak import TranslationSpeaker, is_wav, open_voice, spoken_paths

    wav = Path(options.output) if options.output and is_wav(options.output) else None
    writer = _writer(options, None if wav else options.output)
    paths = spoken_paths(options.files, wav, writer)
    voice = open_voice(options.speak, None, options.run)
    speaker = TranslationSpeaker(voice, voice.speaker(options.speaker), paths)
    _decode_files(options, "translate", writer, speaker.speak)


def transcribe(options: RecordingOptions) -> None:
    _decode_files(options, "transcribe", _writer(options, options.output))


def _writer(options: RecordingOptions, output: str | None) -> OutputWriter:
    writer = OutputWriter.plan(options.format, output, options.files)
    writer.check(options.files, options.model)
    return writer


def _decode_files(
    options: RecordingOptions,
    task: str,
    writer: OutputWriter,
    speak: Callable[[Result, str | None], None] = lambda *_: None,
) -> None:
    from espst.devices.memory import reuse_freed_memory
    from espst.translate.speech_model import SpeechModel, open_engine

    reuse_freed_memory()
    engine = open_engine(options.model, options.run)
    model = SpeechModel(engine, options.model)
    started, seconds, failed = time.monotonic(), 0.0, FailedFiles(len(options.files))
    with writer.opened() as write:
        for result in model.iter_results(
            options.files, task, on_error=failed.add, progress=True, track=options.track
        ):
            speak(result, engine.target_language)
            write(result)
            seconds += result.duration
        if len(failed.names) == failed.total:  # an empty result must not replace an earlier one
            failed.raise_if_any()
    took = time.monotonic() - started
    logger.info("%s of audio took %s", *map(tqdm.format_interval, (seconds, took)))
    failed.raise_if_any()
