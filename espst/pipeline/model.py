"""The Python interface: `espst.load(path).translate(audio)`."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, overload

from numpy.typing import NDArray

from espst.base.options import build
from espst.pipeline.discovery import located
from espst.pipeline.listening import Engine, listen
from espst.pipeline.options import Contents, RunOptions
from espst.pipeline.result import Result
from espst.pipeline.sources import Survey, array_source, file_source
from espst.pipeline.trained_engine import TrainedEngine
from espst.pipeline.whisper_engine import WhisperEngine

Audio = str | os.PathLike[str] | NDArray[Any]

_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/[\w.-]+(?<!\.espst)(?<!\.gz)(?<!\.best)")


def open_engine(model: str, run: RunOptions) -> Engine:
    path, named = Path(model), _HUB_NAME.fullmatch(model)
    on_hub = named and not (Path(named["owner"]).is_dir() or named["owner"] == "exp")
    if on_hub or (path / "config.json").is_file():
        return WhisperEngine(model, run)
    with located(Contents(model=path)) as experiment:
        return TrainedEngine(experiment, run)


class SpeechModel:
    """What `load` returns.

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

    def _run(self, task: str, audio: Any, rate: int) -> Result | list[Result]:
        self._engine.prepare(task, self._name)
        is_one = isinstance(audio, str | os.PathLike) or hasattr(audio, "shape")
        is_one = is_one or not isinstance(audio, Iterable) or isinstance(audio, bytes | io.IOBase)
        with ExitStack() as copies:
            sources = [
                file_source(own, copies)
                if isinstance(own, str | os.PathLike)
                else array_source(own, rate)
                for own in ([audio] if is_one else audio)
            ]
            surveys = [Survey.of(source, self._engine.lengths) for source in sources]
            results = list(listen(self._engine, surveys, task))
        return results[0] if is_one else results


def load(
    model: str | os.PathLike[str],
    *,
    beam_size: int | None = None,
    ngpu: int = 0,
    quantize: str = "none",
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    model_module: str | None = None,
) -> SpeechModel:
    """Load a pack, an experiment's folder, or Whisper by its name on the hub or its folder.

    The options are those of `espst translate`.
    """
    run = build(RunOptions, locals())
    return SpeechModel(open_engine(os.fspath(model), run), os.fspath(model))
