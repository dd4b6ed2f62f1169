"""The served models, and decoding with them for many requests at once."""

import asyncio
import itertools
import os
import threading
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from fastapi import Request

from espst.annotations.segments import Segment
from espst.audio.sound import Samples, Sound, open_sound
from espst.base.errors import InputError, first_few
from espst.decoding.options import InferenceOptions
from espst.server.batcher import BATCH_SECONDS, Batcher
from espst.server.errors import LEFT, Refusal
from espst.server.options import Limits
from espst.translate.clips import Clip, Segmentation
from espst.translate.engine import Engine
from espst.translate.recordings import decode_clips, marking_truncation
from espst.translate.sources import Source
from espst.translate.speech_model import SpeechModel, open_engine

T = TypeVar("T")
R = TypeVar("R")

_LETTERS_A_SECOND = 12  # to size batches of text like those of speech
_MOST_CHARACTERS = 80  # Whisper has thousands, and none is special


def load_models(paths: Sequence[str], run: InferenceOptions) -> dict[str, SpeechModel]:
    """Return them by the names that clients use."""
    models = {}
    for path in paths:
        if (name := _name_of(Path(path))) in models:
            raise InputError(f"--model: two models would be named {name}; rename or remove {path}")
        models[name] = SpeechModel(engine := open_engine(path, run), name)
        for task in engine.tasks:
            engine.prepare(task, path)
    return models


def _name_of(path: Path) -> str:
    """Every recipe calls its pack exp/model.espst, so that one is named after its folder."""
    names = (own.removesuffix(".espst") for own in reversed(path.absolute().parts))
    return next(name for name in names if name not in ("model", "exp", "results"))


def special_characters(engine: Engine, task: str) -> list[str]:
    """Return the letters and marks that the model writes, and that a keyboard may lack."""
    tokens = engine.builder.detokeniser(task).dictionary.tokens
    found = {c for c in "".join(tokens) if not c.isascii() and unicodedata.category(c)[0] in "LMP"}
    ordered = sorted(found, key=lambda c: (c.isupper(), unicodedata.normalize("NFD", c)))
    return ordered if len(found) <= _MOST_CHARACTERS else []


@dataclass(frozen=True)
class _Decoding:
    engine: Engine
    task: str

    def __call__(self, clips: Sequence[Clip]) -> list[list[Segment | None]]:
        return decode_clips(self.engine, clips, self.task)


class Service:
    """Each request reads its sound on a thread of its own, and stops once its event is set."""

    def __init__(self, models: dict[str, SpeechModel], limits: Limits) -> None:
        self.models, self.limits, self.batcher = models, limits, Batcher()
        self._threads = ThreadPoolExecutor(limits.max_requests)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.batcher.close()

    def model(self, name: str | None, task: str | None = None) -> SpeechModel:
        """Many programs can only ask for whisper-1, which therefore means the first model."""
        name = next(iter(self.models)) if name in (None, "whisper-1") else name
        if not (model := self.models.get(name or "")):
            message = f"there is no model {name!r}; give {first_few(self.models, 20, ' or ')}"
            raise Refusal(404, message, "model_not_found", "model")
        if task and task not in model.engine.tasks:
            model.engine.prepare(task, name)  # which says why not
        return model

    async def run(self, request: Request, work: Callable[[threading.Event], R]) -> R:
        """Do a request's work, until it ends or the client leaves. Its body must have been read."""
        left = threading.Event()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            left.set()

        def guarded() -> R:
            with suppress(CancelledError):
                return work(left)
            raise Refusal(LEFT, "the client left")

        watching = asyncio.create_task(watch())
        try:
            return await asyncio.wrap_future(self._threads.submit(guarded))
        finally:
            left.set()
            watching.cancel()

    def upload(self, file: BinaryIO, name: str, stop: threading.Event) -> Source:
        """Return an upload's sound, unless it is beyond the limit on length."""
        if not file.seek(0, os.SEEK_END):
            raise InputError(f"{name} is empty; give a recording")
        source = self.watched(Source(name, lambda again: open_sound(file, name, again=again)), stop)
        with source.open(True) as sound:  # far quicker than looking for speech up to the limit
            for count in itertools.accumulate(map(len, sound.blocks)):
                self.check_length(count / sound.rate, name)
        return source

    @staticmethod
    def watched(source: Source, stop: threading.Event) -> Source:
        def watch(block: Samples) -> Samples:
            if stop.is_set():
                raise CancelledError
            return block

        @contextmanager
        def opened(again: bool) -> Iterator[Sound]:
            with source.open(again) as sound:
                yield sound._replace(blocks=map(watch, sound.blocks))

        return source._replace(open=opened)

    def check_length(self, seconds: float, name: str) -> None:
        if seconds > 60 * (most := self.limits.max_minutes):
            advice = "divide it, or raise the server's --max-minutes"
            raise Refusal(413, f"{name} lasts over {most:g} minutes; {advice}", "audio_too_long")

    def decode(
        self,
        engine: Engine,
        segmentation: Segmentation,
        task: str,
        stop: threading.Event,
        language: str | None = None,
    ) -> Iterator[Segment | None]:
        """Yield each cut's segment in turn."""
        clips = engine.clips_of(segmentation, task, language)
        sized = ((own, own.recording.seconds) for own in clips)
        return (own for some in self._in_turn(_Decoding(engine, task), sized, stop) for own in some)

    def translate(
        self, engine: Engine, sentences: Sequence[str], stop: threading.Event
    ) -> Iterator[Segment]:
        sized = ((own, len(own) / _LETTERS_A_SECOND) for own in sentences)
        return map(marking_truncation, self._in_turn(engine.translate_text, sized, stop))

    def _in_turn(
        self,
        work: Callable[[Sequence[T]], Sequence[R]],
        values: Iterator[tuple[T, float]],
        stop: threading.Event,
    ) -> Iterator[R]:
        """Each value comes with its seconds. No more than two batches of them wait at a time."""
        waiting, served = deque[tuple[Future[R], float]](), 0.0
        try:
            for value, seconds in values:
                waiting.append((self.batcher.submit(work, value, seconds, served), served))
                served += seconds
                while waiting and served - waiting[0][1] > 2 * BATCH_SECONDS:
                    yield _result(waiting[0][0], stop)
                    waiting.popleft()
            yield from (_result(future, stop) for future, _ in waiting)
        finally:
            for future, _ in waiting:
                future.cancel()


def _result(future: Future[R], stop: threading.Event) -> R:
    while not stop.is_set():
        with suppress(TimeoutError):
            return future.result(timeout=0.1)
    raise CancelledError
