"""Put the server together, and run it."""

import mimetypes
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import platformdirs
import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from espst.base.errors import InputError
from espst.base.locking import file_lock
from espst.server.access import Access, is_loopback
from espst.server.admission import Admission
from espst.server.drafting import Drafter
from espst.server.errors import answer_errors
from espst.server.live import MOST_BYTES, live_routes
from espst.server.openai_api import openai_routes
from espst.server.options import ServeOptions
from espst.server.page_api import editing_routes, file_routes, library_routes
from espst.server.service import Service, load_models
from espst.server.store import Store

_SECONDS_TO_STOP = 3


def make_app(service: Service, store: Store, drafter: Drafter, token: str | None) -> FastAPI:
    app = FastAPI(
        openapi_url=None
    )  # its pages of documentation would load scripts from the network

    @app.get("/health")
    async def health() -> dict[str, object]:
        return {"status": "ok", "waiting": len(service.batcher)}

    app.include_router(openai_routes(service))
    app.include_router(file_routes(store))
    for routes in (library_routes, editing_routes, live_routes):
        app.include_router(routes(service, store, drafter))
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text
    app.router.default = StaticFiles(directory=Path(__file__).with_name("page"), html=True)
    answer_errors(app)
    app.add_middleware(Admission, limits=service.limits)
    app.add_middleware(Access, token=token)
    return app


@contextmanager
def prepared(options: ServeOptions) -> Iterator[tuple[uvicorn.Server, socket.socket, str]]:
    """Yield a server that is ready to run, its socket, and the address to open."""
    token = options.token or os.environ.get("ESPST_TOKEN")
    token = token or (None if is_loopback(options.host) else secrets.token_urlsafe(24))
    folder = options.folder or platformdirs.user_data_path("espst", False) / "recordings"
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(options.host, options.port))
        store = stack.enter_context(closing(Store(folder)))
        busy = f"{folder}: another espst serve keeps its recordings here; give another --folder"
        stack.enter_context(file_lock(folder / "lock", busy))
        service = Service(load_models(options.model, options.run), options.limits)
        drafter = Drafter(stack.enter_context(closing(service)), store)
        config = uvicorn.Config(
            make_app(service, store, stack.enter_context(closing(drafter)), token),
            log_level="warning",
            lifespan="off",
            ws_max_size=MOST_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # a pong waits behind the sound, while a stream is held back
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
        yield uvicorn.Server(config), listener, _address(listener, token)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (
            os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        )
        raise InputError(
            f"cannot listen on {host}, port {port}: {cause}; give another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket, token: str | None) -> str:
    host, port, *_ = listener.getsockname()
    host = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    return f"http://{host}:{port}/" + f"?{urlencode({'token': token})}" * bool(token)
