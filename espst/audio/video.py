"""Decode the audio track of a video, or of any file that only FFmpeg reads, with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from espst.base.errors import InputError

# Only container formats are allowed: FFmpeg's playlists and scripts can open other files and URLs.
_FORMATS = "aac,ac3,amr,asf,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,wav"
_GAPS = 0.1, 3600.0  # seconds; a shorter timestamp jump is jitter, a longer one a clock reset


@contextmanager
def sound_track(
    file: BinaryIO, name: str, damaged: str
) -> Iterator[tuple[int, int, Iterator[NDArray[np.float32]]]]:
    """Yield the first track's rate, channels and blocks (time, channels); `damaged` on error."""
    file.seek(0)
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        with av.open(file, "r", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise InputError(f"{name} has no sound track; give a file with one")
            stream = container.streams.audio[0]
            if stream.codec_context is None or not stream.channels:
                raise InputError(damaged)
            yield stream.rate, stream.channels, _blocks(container, stream)
    except (av.FFmpegError, ValueError):
        raise InputError(damaged) from None


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if container.format.name != "mp3":  # concatenated MP3s have a tag between them
                raise


def _blocks(container: Any, stream: Any) -> Iterator[NDArray[np.float32]]:
    """Yield blocks, filling gaps in the track with silence to stay in sync with the video."""
    rate, channels = stream.rate, stream.channels
    converter = av.AudioResampler("fltp", stream.layout, rate)
    expected = (container.start_time or 0) / av.time_base
    for frame in _frames(container, stream):
        time = expected if frame.time is None else frame.time
        missing = round((time - expected) * rate) if _GAPS[0] < time - expected < _GAPS[1] else 0
        for start in range(0, missing, rate):
            yield np.zeros((min(rate, missing - start), channels), np.float32)
        expected = time + frame.samples / frame.sample_rate
        yield from (part.to_ndarray().T.astype(np.float32) for part in converter.resample(frame))
