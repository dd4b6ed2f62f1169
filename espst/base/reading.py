"""Read text and JSON files as people save them."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from espst.base.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Not str.splitlines, which also breaks at U+0085 and U+2028 and so would miscount lines.
_LINE_END = re.compile(r"\r{0,2}\n|\r")
_CHUNK = 1 << 20
MAX_LINE = 1_000_000


class NotUnicodeError(InputError):
    """A text file in some code page."""


def _decoded(file: BinaryIO, name: object) -> Iterator[str]:
    """Decode UTF-8, or UTF-16 or UTF-32 with a byte order mark; refuse anything else."""
    raw, lines = file.read(_CHUNK), 1
    encoding = next((e for mark, e in _MARKS.items() if raw.startswith(mark)), "utf-8-sig")
    decoder = codecs.getincrementaldecoder(encoding)()
    while True:
        if encoding == "utf-8-sig" and b"\0" in raw:
            raise InputError(
                f"{name}: this is a binary file, or UTF-16 with no byte order mark; "
                "give a text file saved as UTF-8"
            )
        try:
            yield decoder.decode(raw, final=not raw)
        except UnicodeDecodeError as error:
            lines += error.object.count(b"\n", 0, error.start)
            raise NotUnicodeError(
                f"{name}:{lines}: not valid {error.encoding.upper()}, perhaps Latin-1 or "
                "Windows-1252; save the file as UTF-8"
            ) from None
        if not raw:
            return
        raw, lines = file.read(_CHUNK), lines + raw.count(b"\n")


def decode(raw: bytes, name: object) -> str:
    return "".join(_decoded(io.BytesIO(raw), name))


def text_chunks(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        yield from _decoded(file, path)


def read_text(path: Path) -> str:
    return "".join(text_chunks(path))


def _lines(path: Path) -> Iterator[str]:
    pending = ""
    for chunk in text_chunks(path):
        # A line end may straddle two chunks, so carriage returns wait for what follows them.
        text = pending + chunk
        whole = text.removesuffix("\r").removesuffix("\r")
        *lines, unfinished = _LINE_END.split(whole)
        pending = unfinished + text[len(whole) :]
        yield from lines
        if len(pending) > MAX_LINE:
            break
    yield pending.rstrip("\r")


def numbered_lines(path: Path, starts_with_text: bool = False) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped of spaces and tabs, with its number.

    Args:
        starts_with_text: a zero-width space at a line's start is meant, as it is not in an id.
    """
    invisible = "\ufeff" if starts_with_text else "\ufeff\u200b"
    for number, line in enumerate(_lines(path), 1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{path}:{number}: the line is longer than {MAX_LINE:,} characters; "
                "check the file's line ends"
            )
        # Files joined with cat keep their byte order marks at the start of a line.
        if (stripped := line.lstrip(invisible).strip(" \t")).strip():
            yield number, stripped


def read_symbols(path: Path | None) -> list[str]:
    """Read a list, one item a line, if there is one."""
    return [line for _, line in numbered_lines(path)] if path else []


def counted_lines(path: Path, lines: list[str], count: int, mismatch: str) -> list[str]:
    """Check that a file has `count` lines. An editor may leave blank ones at the end."""
    if len(lines) < count or any(map(str.strip, lines[count:])):
        raise InputError(f"{path}: has {len(lines)} lines{mismatch}")
    return lines[:count]
