"""Decode the audio track of a video, or of any file that only FFmpeg reads, with PyAV."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from espst.base.errors import InputError, first_few

_Blocks = Iterator[NDArray[np.float32]]

# Only container formats are allowed: FFmpeg's playlists and scripts can open other files and URLs.
_FORMATS = "aac,ac3,amr,asf,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,wav"
_UNTIMED = "aac", "mp3"  # they store no timestamps, and FFmpeg's guesses assume a single rate
_ID3 = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.S)  # the size has seven bits a byte
_GAPS = 0.1, 3600.0  # seconds; a shorter timestamp jump is jitter, a longer one a clock reset


@contextmanager
def sound_track(
    file: BinaryIO, name: str, damaged: str, track: int | None, note: Callable[[str], None]
) -> Iterator[tuple[int, int, _Blocks]]:
    """Yield a track's rate, channels and blocks (time, channels); `damaged` on error."""
    file.seek(0)
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        with av.open(file, "r", container_options=options, metadata_errors="ignore") as container:
            stream = _chosen(container.streams.audio, name, track, note)
            if stream.codec_context is None or not stream.channels:
                raise InputError(damaged)
            decoder = _Decoder(container, stream)
            yield stream.rate, stream.channels, decoder.blocks()
    except (av.FFmpegError, ValueError):
        raise InputError(damaged) from None
    if decoder.bad_bytes > decoder.whole_bytes:
        raise InputError(damaged)
    if times := list(dict.fromkeys(f"{time:.1f} s" for time in decoder.damage)):
        note(f"{name} is damaged at {first_few(times)}; silence stands in for what is lost")


def _chosen(streams: Any, name: str, track: int | None, note: Callable[[str], None]) -> Any:
    """Return the track asked for, which counts from 1, or else the one that a player would play."""
    if not streams:
        raise InputError(f"{name} has no sound track; give a file with one")
    listed = ", ".join(f"{n} ({own.language or 'unnamed'})" for n, own in enumerate(streams, 1))
    if track is None:
        marks = [bool(own.disposition & av.stream.Disposition.default) for own in streams]
        track = marks.index(max(marks)) + 1
        if len(streams) > 1:
            note(
                f"{name} has the sound tracks {listed}; its default, {track}, is read. "
                "translate, transcribe and enhance choose another with --track"
            )
    if not 1 <= track <= len(streams):
        raise InputError(f"{name} has no sound track {track}; give one of {listed}")
    return streams[track - 1]


class _Decoder:
    """Decodes a track at one rate, with silence for gaps and bad packets to keep its times right.

    Attributes:
        damage: the times, in seconds, at which something was lost.
        whole_bytes: the size of the packets that were decoded.
        bad_bytes: that of the others, tags aside.
    """

    def __init__(self, container: Any, stream: Any) -> None:
        self._container, self._stream, self._kind = container, stream, container.format.name
        self._rate, self._layout = stream.rate, stream.layout.name  # decoding changes the stream's
        self.damage: list[float] = []
        self.whole_bytes = self.bad_bytes = 0

    def blocks(self) -> _Blocks:
        """Files that were joined, and broadcasts, change their rate or channels on the way."""
        for _, frames in groupby(self._frames(), _form):
            converter: Any = av.AudioResampler("fltp", self._layout, self._rate)
            for frame in chain(frames, [None]):
                yield from (part.to_ndarray().T for part in converter.resample(frame))

    def _frames(self) -> Iterator[Any]:
        expected, played = (self._container.start_time or 0) / av.time_base, 0.0
        for frame, lost in self._decoded():
            time, seconds = frame.time, frame.samples / frame.sample_rate
            if (
                time is None or self._kind in _UNTIMED
            ):  # so the mean bit rate must tell what was lost
                time = expected + lost * (played + seconds) / self.whole_bytes
            gap = time - expected if (0 if lost else _GAPS[0]) < time - expected < _GAPS[1] else 0
            if lost or (gap and self._kind == "ogg"):  # whose demuxer drops a bad page
                self.damage.append(played)
            yield from _silence(frame, round(gap * frame.sample_rate))
            expected, played, frame.pts = time + seconds, played + gap + seconds, None
            yield frame

    def _decoded(self) -> Iterator[tuple[Any, int]]:
        """Yield each frame, with the size of the bad packets just before it."""
        lost, tag_end = 0, 0
        for packet in self._container.demux(self._stream):
            start = packet.pos if self._kind in _UNTIMED and packet.size else None
            if start is not None:
                tag_end = max(tag_end, start + _tag_size(bytes(packet)))
                if start + packet.size < tag_end:  # a cover picture may pass for sound
                    continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                size = packet.size if start is None or start >= tag_end else 0
                lost, self.bad_bytes = lost + size, self.bad_bytes + size
                continue
            self.whole_bytes += packet.size
            for frame in frames:
                yield frame, lost
                lost = 0


def _tag_size(packet: bytes) -> int:
    """Return how far a tag reaches from the packet's start, as between joined MP3s."""
    if match := _ID3.search(packet):
        return match.end() + sum(byte << 7 * n for n, byte in enumerate(match[1][::-1]))
    return len(packet) * packet.startswith((b"TAG", b"APETAGEX"))


def _form(frame: Any) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _silence(like: Any, samples: int) -> Iterator[Any]:
    for start in range(0, samples, like.sample_rate):
        frame = av.AudioFrame(like.format, like.layout, min(like.sample_rate, samples - start))
        frame.sample_rate = like.sample_rate
        zero = b"\x80" if like.format.name.startswith("u8") else b"\0"
        for plane in frame.planes:
            plane.update(zero * plane.buffer_size)
        yield frame
