"""Live translation on a WebSocket: 16-bit samples go in, and a stream's updates come out."""

import asyncio
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Literal, TypeVar

import numpy as np
from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from numpy.typing import NDArray
from pydantic import BaseModel

from espst.base.errors import InputError
from espst.server import admission
from espst.server.batcher import BATCH_SECONDS
from espst.server.drafting import Drafter
from espst.server.errors import Refusal, as_refusal
from espst.server.service import Service
from espst.server.sounds import open_for_writing, seconds_in
from espst.server.store import Document, Store
from espst.translate.streaming import STEP, Stream

R = TypeVar("R")
Chunk = NDArray[np.int16]

MOST_BYTES = 1 << 20  # in a message

_BACKLOG_SECONDS = 10.0  # beyond which the client must wait
_REFUSED = 1008


class Settings(BaseModel):
    """With `keep`, the sound also becomes a recording of the page."""

    model: str | None = None
    task: Literal["translate", "transcribe"] | None = None
    sample_rate: int = 16_000
    step: float = STEP
    keep: bool = False


def live_routes(service: Service, store: Store, drafter: Drafter) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.websocket("/live")
    async def live(socket: WebSocket, settings: Annotated[Settings, Query()]) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                await _serve(socket, settings, service, store, drafter)
            except (InputError, Refusal) as error:
                await socket.send_text(bytes(as_refusal(error).response().body).decode())
                await socket.close(_REFUSED)
            else:
                await socket.close()

    return router


async def _serve(
    socket: WebSocket, settings: Settings, service: Service, store: Store, drafter: Drafter
) -> None:
    model, rate = service.model(settings.model, settings.task), settings.sample_rate
    stream = Stream(model.engine, settings.task or model.engine.tasks[-1], rate, settings.step)
    document = Document(name=f"recording {datetime.now():%Y-%m-%d %H.%M.%S}.wav", model=model.name)
    keeping = _kept(document, rate, service, store, drafter)
    with keeping if settings.keep else nullcontext(lambda _: None) as keep:
        if settings.keep:
            await socket.send_json({"document": document.id})
        await _Session(socket, service, stream, keep, round(_BACKLOG_SECONDS * rate)).run()


@contextmanager
def _kept(
    document: Document, rate: int, service: Service, store: Store, drafter: Drafter
) -> Iterator[Callable[[Chunk], None]]:
    """Write the sound as it comes, so that it outlasts the page and the server."""
    with store.adding(document):
        file = open_for_writing(path := store.sound_of(document), rate)
        store.save(document)

    def keep(chunk: Chunk) -> None:
        file.write(chunk)
        file.flush()
        service.check_length(file.frames / rate, "the recording")

    try:
        yield keep
    finally:
        file.close()
        with suppress(Refusal, OSError):  # the user has deleted it meanwhile
            store.document(document.id)
            if seconds := seconds_in(path):
                store.save(document := document.model_copy(update={"seconds": seconds}))
                drafter.start(document)
            else:
                store.delete(document)


def _call_each(calls: Sequence[Callable[[], R]]) -> list[R]:
    return [call() for call in calls]


class _Session:
    """Receives while it decodes, and then decodes all that has come, so that it never lags far."""

    def __init__(
        self,
        socket: WebSocket,
        service: Service,
        stream: Stream,
        keep: Callable[[Chunk], None],
        most_samples: int,
    ) -> None:
        self._socket, self._service, self._stream, self._keep = socket, service, stream, keep
        self._chunks, self._room, self._most = list[Chunk](), most_samples, most_samples
        self._changed, self._has_ended = asyncio.Condition(), False

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._receive())
                tasks.create_task(self._answer())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _receive(self) -> None:
        while not self._has_ended:
            chunk = await self._next_chunk()
            async with self._changed:
                self._has_ended = chunk is None
                if chunk is not None:
                    self._keep(chunk)
                    self._chunks.append(chunk)
                    self._room -= len(chunk)
                self._changed.notify()
                await self._changed.wait_for(lambda: self._room > 0)

    async def _next_chunk(self) -> Chunk | None:
        """Return None at the end."""
        try:
            message = await asyncio.wait_for(self._socket.receive(), admission.IDLE_SECONDS)
        except TimeoutError:
            raise Refusal(408, "no sound has come for a minute; connect again") from None
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get("text") == "end":
            return None
        if not (data := message.get("bytes")) or len(data) % 2:
            raise InputError("send whole 16-bit samples in binary messages, and last the text end")
        return np.frombuffer(data, "<i2")

    async def _answer(self) -> None:
        is_last, shown = False, ""
        while not is_last:
            async with self._changed:
                await self._changed.wait_for(lambda: self._chunks or self._has_ended)
                samples, is_last = (
                    np.concatenate([np.zeros(0, "i2"), *self._chunks]),
                    self._has_ended,
                )
                self._chunks, self._room = [], self._most
                self._changed.notify()
            feed = functools.partial(self._stream.feed, samples, is_last)
            # It fills a batch, since a stream that has been fed cannot be tried again.
            future = self._service.batcher.submit(_call_each, feed, BATCH_SECONDS)
            update = await asyncio.wrap_future(future)
            if update.committed or update.tentative != shown or is_last:
                await self._socket.send_json(asdict(update) | {"last": is_last})
                shown = update.tentative
