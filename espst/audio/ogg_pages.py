"""Check the pages of an Ogg file (RFC 3533), whose faults libsndfile passes over in silence."""

import struct
import zlib
from typing import BinaryIO

_HEADER = struct.Struct("<4sxB16xIB")  # the mark, the flags, the checksum and the segment count
_FIRST_PAGE = 2  # a flag
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def is_one_whole_stream(file: BinaryIO) -> bool:
    """Say whether no page is damaged, and no other stream follows. The end may be cut off."""
    file.seek(0)
    streams, is_past_junk = 0, False
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        mark, flags, checksum, segments = _HEADER.unpack(header)
        if mark != b"OggS":  # a tag may follow the last page
            is_past_junk = b"OggS" in file.read(1 << 20)
            break
        sizes = file.read(segments)
        body = file.read(sum(sizes))
        if len(sizes) + len(body) < segments + sum(sizes):
            break
        if _checksum(header[:22] + bytes(4) + header[26:] + sizes + body) != checksum:
            return False
        streams += bool(flags & _FIRST_PAGE)
    return streams == 1 and not is_past_junk


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits mirrored, and with no inversion at either end."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")
