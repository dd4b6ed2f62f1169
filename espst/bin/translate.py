"""Commands that use a model on recordings. Each imports torch only once it runs."""

import logging
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from espst.annotations.formats import ONE_RECORDING, SUFFIXES
from espst.annotations.result import Result
from espst.base.errors import FailedFiles, InputError
from espst.base.lines import split_lines
from espst.base.options import argument, option
from espst.base.reading import decode, read_text
from espst.base.system import loading_for_good, reuse_freed_memory
from espst.corpus.folders import files_in, recordings_among
from espst.corpus.options import TableOptions
from espst.decoding.options import InferenceOptions
from espst.translate.output_writer import OutputWriter

if TYPE_CHECKING:
    from espst.translate.speech_model import SpeechModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The model and the output"""

    model: str = option("a pack, an experiment's folder, or Whisper or a CTC model of the hub")
    format: str | None = option("by default text, or --output's end", None, choices=tuple(SUFFIXES))
    output: str | None = option(
        "a file, or a FOLDER/ for one each; by default standard output", None, aliases=("-o",)
    )
    track: int | None = option("a video's sound track, from 1; or else its default", None, low=1)
    run: InferenceOptions


@dataclass(frozen=True, kw_only=True)
class RecordingOptions(ModelOptions):
    """Recordings"""

    files: list[str] | None = argument(
        "sound or video files, folders of them, or ELAN files and TextGrids with segments", None
    )
    segments_tier: str | None = option("the tier, pattern or type that has those segments", None)
    segments: Path | None = option(
        "a table, MuST-C YAML or Kaldi segments file, for exactly one line for each", None
    )
    table: TableOptions

    def recordings(self) -> list[str]:
        found: list[str] = []
        for name in self.files or ():
            inside = recordings_among(files_in(Path(name))) if Path(name).is_dir() else None
            if inside == {}:
                raise InputError(f"{name}: holds no recordings; give sound or video files")
            found += map(str, inside.values()) if inside else [name]
        if not (found or self.segments):
            raise InputError("there is nothing to decode; give recordings, or --segments")
        return found


@dataclass(frozen=True, kw_only=True)
class TranslateOptions(RecordingOptions):
    """Recordings"""

    text: str | None = option("translate: typed sentences, one a line; - is standard input", None)
    speak: Path | None = option(
        "translate: a synthesiser, to read each into NAME.spoken.wav or --output FILE.wav", None
    )
    speaker: str | None = option("whose voice, if it has several; by default the first", None)


def translate(options: TranslateOptions) -> None:
    if options.speaker and not options.speak:
        raise InputError("--speaker chooses a synthesiser's voice; give --speak MODEL too")
    if options.text:
        _translate_text(options, options.text)
    elif options.speak and options.segments:
        raise InputError("--speak takes whole recordings; remove it, or --segments")
    elif options.speak:
        _translate_aloud(options, options.speak)
    else:
        _decode(options, "translate")


def transcribe(options: RecordingOptions) -> None:
    _decode(options, "transcribe")


def _decode(options: RecordingOptions, task: str) -> None:
    files = options.recordings()
    if options.segments:
        _decode_listed(options, task, files, options.segments)
    else:
        _decode_files(options, task, files, _writer(options, options.output, files))


def _translate_aloud(options: TranslateOptions, synthesiser: Path) -> None:
    from espst.tts.speak import TranslationSpeaker, is_wav, open_voice, spoken_paths

    files = options.recordings()
    wav = Path(options.output) if options.output and is_wav(options.output) else None
    writer = _writer(options, None if wav else options.output, files)
    paths = spoken_paths(files, wav, writer)
    voice = open_voice(synthesiser, None, options.run)
    speaker = TranslationSpeaker(voice, voice.speaker(options.speaker), paths)
    _decode_files(options, "translate", files, writer, speaker.speak)


def _writer(
    options: ModelOptions, output: str | None, files: list[str], *others: Path
) -> OutputWriter:
    writer = OutputWriter.plan(options.format, output, files)
    writer.check(files, options.model, *others)
    return writer


def _open(options: ModelOptions) -> "SpeechModel":
    reuse_freed_memory()
    with loading_for_good():
        from espst.translate.speech_model import SpeechModel, open_engine

        return SpeechModel(open_engine(options.model, options.run), options.model)


def _write(writer: OutputWriter, results: Iterable[Result]) -> None:
    with writer.opened() as write:
        for result in results:
            write(result)


def _decode_files(
    options: RecordingOptions,
    task: str,
    files: list[str],
    writer: OutputWriter,
    speak: Callable[[Result, str | None], None] = lambda *_: None,
) -> None:
    model = _open(options)
    started, seconds, failed = time.monotonic(), 0.0, FailedFiles(len(files))
    chosen = {"track": options.track, "segments_tier": options.segments_tier}
    with writer.opened() as write:
        for result in model.iter_results(files, task, on_error=failed.add, progress=True, **chosen):  # type: ignore[arg-type]
            speak(result, model.engine.target_language)
            write(result)
            seconds += result.duration
        if len(failed.names) == failed.total:  # an empty result must not replace an earlier one
            failed.raise_if_any()
    took = time.monotonic() - started
    logger.info("%s of audio took %s", *map(tqdm.format_interval, (seconds, took)))
    failed.raise_if_any()


def _decode_listed(options: RecordingOptions, task: str, files: list[str], listing: Path) -> None:
    """Any fault stops it, since a missing line would shift all the later ones."""
    from espst.corpus.segment_lists import read_segment_list

    entries = read_segment_list(listing, list(map(Path, files)), options.table)
    writer = _writer(options, options.output, [*dict.fromkeys(e.audio for e in entries)], listing)
    from espst.translate.listed import by_recording, decode_entries

    (engine := _open(options).engine).prepare(task, options.model)
    results = decode_entries(engine, entries, task, options.track)
    is_apart = writer.is_folder or writer.format in ONE_RECORDING
    _write(replace(writer, named=False), by_recording(results) if is_apart else results)


def _lines(name: str) -> list[str]:
    text = (
        decode(sys.stdin.buffer.read(), "standard input") if name == "-" else read_text(Path(name))
    )
    return split_lines(text)


def _translate_text(options: TranslateOptions, name: str) -> None:
    writer = _writer(options, options.output, [name])
    if options.files or options.segments or options.speak or writer.format != "text":
        raise InputError("--text gives only lines of text; remove the recordings and other formats")
    from espst.annotations.segments import Segment

    lines = _lines(name)
    translations = _open(options).translate_text(lines)
    _write(writer, [Result(name, 0, tuple(Segment(0, 0, text, 0) for text in translations))])


@dataclass(frozen=True, kw_only=True)
class AlignOptions(ModelOptions):
    """Alignment"""

    audio: str = argument("the recording")
    text: str = argument("its transcript, a sentence a line; - is standard input")


def align(options: AlignOptions) -> None:
    writer = _writer(options, options.output, [options.audio], Path(options.text))
    lines = _lines(options.text)
    result = _open(options).align(options.audio, lines, track=options.track, name=options.text)
    _write(writer, [result])
