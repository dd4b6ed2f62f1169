"""WAV handling that libsndfile lacks: files inside Kaldi archives, and wrong header lengths."""

import io
import re
import struct
from typing import Any, BinaryIO

_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}|ID3.|TAG.", re.S)


def wav_at(file: BinaryIO, offset: int) -> BinaryIO:
    """Return the one WAV that starts at `offset` in an archive of Kaldi's wav-copy."""
    file.seek(offset)
    header = file.read(8)
    length = int.from_bytes(header[4:], "little") if header[:4] == b"RIFF" else 0
    return io.BytesIO(header.ljust(8) + file.read(length))


def with_true_length(file: BinaryIO) -> BinaryIO:
    """Repair a WAV header that understates the length, as an interrupted recorder leaves it.

    libsndfile copes with an overstated length, but believes an understated one.
    """
    size = file.seek(0, io.SEEK_END)
    chunk = _find_wav_data(file)
    if chunk and chunk[1] < size and not _chunk_begins(file, chunk[1], size):
        file.seek(0)
        mended = bytearray(file.read(chunk[0]))
        struct.pack_into("<I", mended, 4, min(size - 8, 0xFFFFFFFF))
        struct.pack_into("<I", mended, chunk[0] - 4, min(size - chunk[0], 0xFFFFFFFF))
        file = io.BufferedReader(_WithHeader(file, mended))
    file.seek(0)
    return file


def is_joined_wav(file: BinaryIO) -> bool:
    """Say whether another WAV follows the first, where libsndfile would stop."""
    if not _find_wav_data(file):
        return False
    file.seek(4)
    file.seek(8 + int.from_bytes(file.read(4), "little"))
    return bool(re.match(rb".?RIFF.{4}WAVE", file.read(13), re.S))


class _WithHeader(io.RawIOBase):
    """A view of a file with its header replaced, which avoids copying a long recording."""

    def __init__(self, file: BinaryIO, header: bytearray) -> None:
        self._file, self._header = file, header

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start, data = self._file.tell(), self._file.read(len(buffer))
        own = self._header[start : start + len(data)]
        buffer[: len(data)] = own + data[len(own) :]
        return len(data)


def _find_wav_data(file: BinaryIO) -> tuple[int, int] | None:
    """Return the offsets at which the samples start and are said to end, if this is a WAV."""
    file.seek(0)
    header = file.read(12)
    if header[:4] != b"RIFF" or header[8:] != b"WAVE":
        return None
    while len(header := file.read(8)) == 8:
        name, length = struct.unpack("<4sI", header)
        start, end = file.tell(), file.tell() + length + length % 2
        if name == b"data":
            return start, end
        file.seek(end)
    return None


def _chunk_begins(file: BinaryIO, offset: int, size: int) -> bool:
    """Say whether a metadata chunk, rather than more samples, starts at `offset`."""
    file.seek(offset)
    header = file.read(8)
    if len(header) < 8 or not _CHUNK_NAME.fullmatch(header[:4]):
        return False
    return header[:3] in (b"ID3", b"TAG") or int.from_bytes(header[4:], "little") <= size - offset
