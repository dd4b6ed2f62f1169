"""The Python interface: `espst.load(path).translate(audio)`."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from numpy.typing import NDArray
from tqdm import tqdm

from espst.annotations.result import Result
from espst.annotations.tier_choice import choose_segments
from espst.annotations.tiers import TierFile
from espst.base.errors import InputError
from espst.base.lines import split_lines
from espst.base.options import build
from espst.base.paths import recipe_above
from espst.corpus.folders import TIER_SUFFIXES, TierFileReader, recording_of
from espst.decoding.options import InferenceOptions
from espst.packs.discovery import open_experiment
from espst.packs.manifest import PackManifest
from espst.packs.ready import ReadyModel, is_ready_model
from espst.translate.aligning import align_lines, check_lines
from espst.translate.clips import GivenSegment, Segmentation
from espst.translate.engine import Engine
from espst.translate.memory import TranslationMemory
from espst.translate.recordings import decode_recordings, marking_truncation
from espst.translate.sources import Source, array_source, file_source
from espst.translate.streaming import STEP, Stream

Audio = str | os.PathLike[str] | NDArray[Any]


def open_engine(model: str, run: InferenceOptions) -> Engine:
    if is_ready_model(model):
        return Engine(ReadyModel.open(model, run.src_lang), run)
    with open_experiment(PackManifest(model=Path(model))) as experiment:
        engine, own = Engine(experiment, run), experiment.manifest
    if (
        run.nearest
        and own.src_lang
        and own.tgt_lang
        and (recipe := recipe_above(Path(model, "exp")))
    ):
        engine.memory = TranslationMemory.of_recipe(recipe, own.src_lang, own.tgt_lang)
    return engine


class SpeechModel:
    """A model that translates or transcribes recordings, as `load` returns it.

    Audio is the path of a sound or video file, or samples at `sample_rate`. An ELAN file or a
    TextGrid stands for its recording, cut at its own segments. A list gives a list of results, and
    is faster than a call for each. A bad item raises InputError before any is decoded.
    """

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name = engine, name

    @overload
    def translate(self, audio: Audio, sample_rate: int = ...) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, audio: Sequence[Audio], sample_rate: int = ...) -> list[Result]: ...
    def translate(self, audio: Any, sample_rate: int = 16_000) -> Result | list[Result]:
        return self._run("translate", audio, sample_rate)

    @overload
    def transcribe(self, audio: Audio, sample_rate: int = ...) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def transcribe(self, audio: Sequence[Audio], sample_rate: int = ...) -> list[Result]: ...
    def transcribe(self, audio: Any, sample_rate: int = 16_000) -> Result | list[Result]:
        return self._run("transcribe", audio, sample_rate)

    def iter_results(
        self,
        recordings: Iterable[Audio],
        task: str = "translate",
        sample_rate: int = 16_000,
        *,
        on_error: Callable[[Audio, Exception], None] | None = None,
        progress: bool = False,
        track: int | None = None,
        segments_tier: str | None = None,
    ) -> Iterator[Result]:
        """Yield each recording's result in turn, as soon as it is decoded.

        Args:
            task: "translate" or "transcribe".
            on_error: called with each unreadable recording and its error; the recording is skipped.
            progress: show progress bars on a terminal.
            track: the sound track of each file, counted from 1; by default the file's own choice.
            segments_tier: the tier of an ELAN file or a TextGrid that has the segments.
        """
        self.engine.prepare(task, self.name)
        segmentations, files, reader = [], [], TierFileReader()
        hidden = None if progress else True
        with ExitStack() as copies:
            for own in tqdm(recordings, "finding speech", leave=False, unit="file", disable=hidden):
                try:
                    file = reader.read(Path(own)) if _is_tier_file(own) else None  # type: ignore[arg-type]
                    source = _source(
                        recording_of(file) if file else own, sample_rate, copies, track
                    )
                    given = given_segments(file, segments_tier) if file else None
                    segmentations.append(Segmentation.of(source, self.engine.segmenter, given))
                    files.append(file)
                except (InputError, OSError) as error:
                    if on_error is None:
                        raise
                    on_error(own, error)
            results = decode_recordings(self.engine, segmentations, task, progress)
            for result, file in zip(results, files, strict=True):
                yield replace(result, annotations=file)

    def stream(
        self, task: str = "translate", sample_rate: int = 16_000, *, step: float = STEP
    ) -> Stream:
        """Start to translate or transcribe live sound. The model runs once a `step`, in seconds."""
        self.engine.prepare(task, self.name)
        return Stream(self.engine, task, sample_rate, step)

    def translate_text(self, sentences: Sequence[str]) -> list[str]:
        """Translate typed transcripts, with a model that joins a recogniser to a translator."""
        if not self.engine.reads_text:
            raise InputError(
                f"{self.name}: cannot read text; give a model that was trained with transcripts "
                "and translations, as those of `espst new` are"
            )
        self.engine.prepare("translate", self.name)
        check_lines(sentences := _as_lines(sentences), "the text")
        return [marking_truncation(own).text for own in self.engine.translate_text(sentences)]

    def align(
        self,
        audio: Audio,
        lines: Sequence[str],
        sample_rate: int = 16_000,
        *,
        track: int | None = None,
        name: str = "the text",
    ) -> Result:
        """Find when each line of a transcript is spoken. `name` is the text's, for messages."""
        if not self.engine.aligns:
            raise InputError(
                f"{self.name}: has no CTC layer for transcripts, so it cannot align; give a model "
                "that was trained with transcripts, as those of `espst new` are"
            )
        check_lines(lines := _as_lines(lines), name)
        with ExitStack() as copies:
            source = _source(audio, sample_rate, copies, track)
            segmentation = Segmentation.of(source, self.engine.segmenter)
            aligned = tuple(align_lines(self.engine, segmentation, lines, name))
        found = tuple(segment for line in aligned if (segment := line.segment()))
        return Result(source.path, round(segmentation.seconds, 3), found, "align", lines=aligned)

    def _run(self, task: str, audio: Any, rate: int) -> Result | list[Result]:
        is_one = isinstance(audio, str | os.PathLike | bytes | io.IOBase) or hasattr(audio, "shape")
        is_one = is_one or not isinstance(audio, Iterable)
        results = list(self.iter_results([audio] if is_one else audio, task, rate))
        return results[0] if is_one else results


def _as_lines(text: Sequence[str]) -> Sequence[str]:
    return split_lines(text) if isinstance(text, str) else text


def _is_tier_file(audio: Audio) -> bool:
    return isinstance(audio, str | os.PathLike) and Path(audio).suffix.lower() in TIER_SUFFIXES


def _source(audio: Audio, rate: int, copies: ExitStack, track: int | None) -> Source:
    is_path = isinstance(audio, str | os.PathLike)
    return file_source(audio, copies, track) if is_path else array_source(audio, rate)  # type: ignore[arg-type]


def given_segments(file: TierFile, pattern: str | None) -> list[GivenSegment] | None:
    """A file with no segments leaves them to VAD."""
    given = [
        GivenSegment(start, end, tier.speaker, f"{file.path} at {start:.1f} s")
        for tier in choose_segments(file, pattern)
        for start, end, _ in tier.annotations
    ]
    return sorted(given) if given or pattern else None


def load(
    model: str | os.PathLike[str],
    *,
    beam_size: int | None = None,
    device: str | None = None,
    ngpu: int | None = None,
    quantize: str = "none",
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    model_module: str | None = None,
    vad: str | None = None,
    nearest: bool = True,
) -> SpeechModel:
    """Load a pack, an experiment's folder, or Whisper or a CTC model by its name or its folder.

    The options are those of `espst translate`.
    """
    run = build(InferenceOptions, locals())
    return SpeechModel(open_engine(os.fspath(model), run), os.fspath(model))
