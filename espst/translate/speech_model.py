"""The Python interface: `espst.load(path).translate(audio)`."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, overload

from numpy.typing import NDArray
from tqdm import tqdm

from espst.annotations.result import Result
from espst.base.errors import InputError
from espst.base.options import build
from espst.decoding.options import InferenceOptions
from espst.packs.discovery import open_experiment
from espst.packs.manifest import PackManifest
from espst.pretrained.hub import is_hub_name
from espst.translate.recordings import Engine, decode_recordings
from espst.translate.sources import Segmentation, array_source, file_source
from espst.translate.trained_engine import TrainedEngine
from espst.translate.whisper_engine import WhisperEngine

Audio = str | os.PathLike[str] | NDArray[Any]


def open_engine(model: str, run: InferenceOptions) -> Engine:
    path = Path(model)
    if is_hub_name(model) or (path / "config.json").is_file():
        return WhisperEngine(model, run)
    with open_experiment(PackManifest(model=path)) as experiment:
        return TrainedEngine(experiment, run)


class SpeechModel:
    """A model that translates or transcribes recordings, as `load` returns it.

    Audio is the path of a sound or video file, or samples at `sample_rate`. A list of them gives a
    list of results, and is faster than a call for each. A bad one raises InputError before any is
    decoded.
    """

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name = engine, name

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
    ) -> Iterator[Result]:
        """Yield each recording's result in turn, as soon as it is decoded.

        Args:
            task: "translate" or "transcribe".
            on_error: called with each unreadable recording and its error; the recording is skipped.
            progress: show progress bars on a terminal.
            track: the sound track of each file, counted from 1; by default the file's own choice.
        """
        if task not in ("translate", "transcribe"):
            raise InputError(f"the task {task!r} is neither translate nor transcribe")
        self._engine.prepare(task, self._name)
        segmentations, hidden = [], None if progress else True
        with ExitStack() as copies:
            for own in tqdm(recordings, "finding speech", leave=False, unit="file", disable=hidden):
                try:
                    if isinstance(own, str | os.PathLike):
                        source = file_source(own, copies, track)
                    else:
                        source = array_source(own, sample_rate)
                    segmentations.append(Segmentation.of(source, self._engine.duration_prior))
                except (InputError, OSError) as error:
                    if on_error is None:
                        raise
                    on_error(own, error)
            yield from decode_recordings(self._engine, segmentations, task, progress)

    def _run(self, task: str, audio: Any, rate: int) -> Result | list[Result]:
        is_one = isinstance(audio, str | os.PathLike | bytes | io.IOBase) or hasattr(audio, "shape")
        is_one = is_one or not isinstance(audio, Iterable)
        results = list(self.iter_results([audio] if is_one else audio, task, rate))
        return results[0] if is_one else results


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
) -> SpeechModel:
    """Load a pack, an experiment's folder, or Whisper by its name on the hub or its folder.

    The options are those of `espst translate`.
    """
    run = build(InferenceOptions, locals())
    return SpeechModel(open_engine(os.fspath(model), run), os.fspath(model))
