"""Refuse a request that is too large, too slow or one too many, before it takes any room."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from espst.server.errors import Refusal
from espst.server.options import Limits

IDLE_SECONDS = 60.0

_MOST_JSON = 16  # megabytes, in a body that is no upload
_TRY_LATER = 1013


class Admission:
    """Middleware. Only uploads and streams count as requests, so that edits are always saved."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._active = app, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, is_stream = Headers(scope=scope), scope["type"] == "websocket"
        is_upload = headers.get("content-type", "").lower().startswith("multipart/")
        most, counts = (
            self._limits.max_megabytes if is_upload else _MOST_JSON,
            is_upload or is_stream,
        )
        if int(headers.get("content-length", 0)) > most * 1e6:
            return await _too_large(most).response()(scope, receive, send)
        if counts and self._active >= self._limits.max_requests:
            return await self._refuse_as_busy(scope, receive, send)
        self._active += counts
        try:
            return await self._app(scope, receive if is_stream else _limited(receive, most), send)
        finally:
            self._active -= counts

    async def _refuse_as_busy(self, scope: Scope, receive: Receive, send: Send) -> None:
        message = f"the server is busy with {self._active} requests; try again soon"
        if scope["type"] == "http":
            await Refusal(429, message, "rate_limit_exceeded").response()(scope, receive, send)
        else:
            await (socket := WebSocket(scope, receive, send)).accept()
            await socket.close(_TRY_LATER, message)


def _too_large(megabytes: int) -> Refusal:
    advice = "compress or divide the recording, or raise the server's --max-megabytes"
    return Refusal(413, f"the request has over {megabytes} MB; {advice}", "request_too_large")


def _limited(receive: Receive, megabytes: int) -> Receive:
    """A body that is sent in chunks declares no length."""
    size, has_more = 0, True

    async def counted() -> Message:
        nonlocal size, has_more
        try:
            async with asyncio.timeout(IDLE_SECONDS if has_more else None):
                message = await receive()
        except TimeoutError:
            raise Refusal(408, "the upload stalled; send it again") from None
        size, has_more = size + len(message.get("body", b"")), message.get("more_body", False)
        if size > megabytes * 1e6:
            raise _too_large(megabytes)
        return message

    return counted
