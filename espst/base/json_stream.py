"""Read JSON a piece at a time, so that a file of gigabytes is never in memory at once."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from espst.base.errors import InputError
from espst.base.reading import text_chunks

MAX_DEPTH = 100
_SPACE = re.compile(r"[ \t\r\n]*")
_NEXT_KEY = re.compile(r'[ \t\r\n]*,[ \t\r\n]*"([^"\\\x00-\x1f]*)" ?:')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(path: Path) -> Any:
    """Read a file that is one value of modest size."""
    stream = JsonStream(path, longest=200_000_000)
    content = stream.value()
    stream.end()
    return content


class JsonStream:
    """A cursor. `longest` is the most characters that `value` takes in at once.

    `chunks` is text to read instead of the file's.
    """

    def __init__(
        self, path: Path, longest: int = 4_000_000, chunks: Iterator[str] | None = None
    ) -> None:
        self._path, self._longest = path, longest
        self._chunks = chunks or text_chunks(path)
        self._text, self._position, self._earlier_lines = "", 0, 0
        self._exhausted = self._has_surrogates = False
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end."""
        while True:
            if not self._exhausted and len(self._text) - self._position <= self._longest:
                self._refill()
            self._position = _SPACE.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._exhausted or len(self._text) - self._position > self._longest:
                return self._text[self._position : self._position + 1]

    def _refill(self) -> None:
        self._earlier_lines += self._text.count("\n", 0, self._position)
        parts, added = [self._text[self._position :]], 0
        while added <= 2 * self._longest and not self._exhausted:
            chunk = next(self._chunks, None)
            self._exhausted = chunk is None
            parts.append(chunk or "")
            added += len(parts[-1])
        self._text, self._position = "".join(parts), 0
        self._has_surrogates = "\\" in self._text and bool(_SURROGATE.search(self._text))

    def keys(self) -> Iterator[str]:
        """Yield the keys of the object at the cursor. The caller reads each one's value."""
        self._expect("{")
        if self.peek() != "}":
            yield self._key()
        while True:
            # This shortcut is nearly every step through a large file.
            while plain := _NEXT_KEY.match(self._text, self._position):
                self._position = plain.end()
                yield plain[1]
            if self.peek() != ",":
                break
            self._position += 1
            yield self._key()
        self._expect("}")

    def _key(self) -> str:
        if self.peek() != '"':
            self._malformed("Expecting a name in double quotes", self._position)
        key: str = self.value()
        self._expect(":")
        return key

    def value(self) -> Any:
        self.peek()
        start = self._position
        try:
            content, self._position = self._decode(self._text, start)
        except json.JSONDecodeError as error:
            cut_off = error.pos > start + self._longest or error.msg.startswith("Unterminated")
            if cut_off and not self._exhausted:
                self.refuse(f"a value here is longer than {self._longest:,} characters; split it")
            self._malformed(error.msg, error.pos)
        except RecursionError:
            self.refuse(f"the JSON is nested deeper than {MAX_DEPTH} levels; flatten it")
        except ValueError:
            self.refuse("a number here has thousands of digits; correct it")
        self._check(content, start)
        return content

    def _check(self, content: object, start: int) -> None:
        text, span = self._text, (start, self._position)
        if text.count("[", *span) + text.count("{", *span) > MAX_DEPTH and _is_too_deep(content):
            self.refuse(f"the JSON is nested deeper than {MAX_DEPTH} levels; flatten it")
        if self._has_surrogates and _SURROGATE.search(text, *span):
            try:
                json.dumps(content, ensure_ascii=False).encode()
            except UnicodeEncodeError:
                self.refuse("an escape such as \\udc80 is half a character; save the text as UTF-8")

    def end(self) -> None:
        if self.peek():
            self._malformed("more follows the end", self._position)

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            self._malformed(f"Expecting '{mark}'", self._position)
        self._position += 1

    def _malformed(self, cause: str, position: int) -> NoReturn:
        self._position = position
        self.refuse(
            f"not valid JSON ({cause}); if the file was cut short, rerun the step that wrote it"
        )

    def place(self) -> str:
        line = self._earlier_lines + self._text.count("\n", 0, self._position) + 1
        return f"{self._path}:{line}"

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place()}: {problem}") from None


def _is_too_deep(content: object) -> bool:
    level: list[Any] = [content]
    for _ in range(MAX_DEPTH):
        containers = (part for part in level if isinstance(part, dict | list))
        level = [x for c in containers for x in (c.values() if isinstance(c, dict) else c)]
    return any(isinstance(part, dict | list) for part in level)
