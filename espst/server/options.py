"""The options of `espst serve`. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.options import option
from espst.decoding.options import InferenceOptions


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits"""

    max_megabytes: int = option("the largest upload", 4000, low=1)
    max_minutes: float = option("the longest recording", 240, low=0.01, high=600)
    max_requests: int = option("uploads and streams that are served at once", 32, low=1, high=1000)


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """The server"""

    model: list[str] = option(
        "a pack, or whatever else `espst translate` takes; it may be repeated"
    )
    port: int = option("0 takes any free one", 8765, low=0, high=65_535)
    host: str = option("the address to listen on; any other than this needs a token", "127.0.0.1")
    token: str | None = option(
        "what clients must give; by default $ESPST_TOKEN, or a new one", None
    )
    folder: Path | None = option(
        "where the page keeps recordings and edits; by default in your data folder", None
    )
    limits: Limits
    run: InferenceOptions
