"""`espst serve`."""

import importlib.util

from espst.base.errors import InputError
from espst.server.options import ServeOptions


def serve(options: ServeOptions) -> None:
    if not all(
        map(importlib.util.find_spec, ("fastapi", "uvicorn", "python_multipart", "websockets"))
    ):
        raise InputError(
            'its libraries are missing; in espst\'s folder, run: pip install ".[serve]"'
        )
    from espst.server.app import prepared

    with prepared(options) as (server, listener, address):
        print(f"Open {address} in a browser. Ctrl-C stops the server.", flush=True)
        server.run([listener])
