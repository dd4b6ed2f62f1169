"""ESPnet1's dictionary: `token id` lines, with blank at 0 and the end symbol after the last."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from espst.base.errors import InputError
from espst.base.reading import numbered_lines
from espst.base.writing import write_text
from espst.text.normalise import is_unspaced, split_at_spaces

BLANK, UNKNOWN, END, SPACE = "<blank>", "<unk>", "<eos>", "<space>"
WORD_START = "\u2581"  # SentencePiece's mark

_BYTE = re.compile(rb"<0x([0-9A-F]{2})>")
_LINE = re.compile(r"(?P<token>[^ \t]+)[ \t]+(?P<id>\d{1,9})")


def with_bytes_decoded(tokens: Sequence[str]) -> str:
    """Concatenate tokens. Whisper's may hold parts of a character, each written as `<0xCE>`."""
    if "<0x" not in (text := "".join(tokens)):
        return text
    raw = (_BYTE.sub(lambda own: bytes.fromhex(own[1].decode()), t.encode()) for t in tokens)
    return b"".join(raw).decode(errors="replace")


def join_tokens(tokens: Iterable[str]) -> str:
    """Turn characters or SentencePiece pieces back into words, without blank and end symbols."""
    kept = [" " if t == SPACE else t for t in tokens if t not in (BLANK, END)]
    return " ".join(split_at_spaces(with_bytes_decoded(kept).replace(WORD_START, " ")))


def word_spans(tokens: Sequence[str]) -> list[tuple[int, int]]:
    """Return each word's first and last token."""
    letters = [index for index, token in enumerate(tokens) if token != SPACE]
    is_first = (not at or tokens[at - 1] == SPACE or WORD_START in tokens[at] for at in letters)
    firsts = [*itertools.compress(itertools.count(), is_first)]
    if is_unspaced([join_tokens(tokens)]):
        firsts = [*range(len(letters))]
    return [(letters[a], letters[b - 1]) for a, b in itertools.pairwise([*firsts, len(letters)])]


class Dictionary:
    """Tokens by id, from blank to the end symbol: ESPnet1's `char_list`."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.ids = {token: index for index, token in enumerate(tokens)}

    @classmethod
    def from_units(cls, units: Iterable[str]) -> "Dictionary":
        """Number the units in the order of a C-locale sort, as ESPnet1's recipes do."""
        return cls([BLANK, UNKNOWN, *sorted(set(units) - {BLANK, UNKNOWN, END}), END])

    @classmethod
    def read(cls, path: Path) -> "Dictionary":
        tokens: dict[int, str] = {}
        seen = set()
        for number, line in numbered_lines(path, starts_with_text=True):
            entry = _LINE.fullmatch(line)
            if not entry:
                raise InputError(f"{path}:{number}: expected `token id`, not {line[:60]!r}")
            if int(entry["id"]) in tokens or entry["token"] in seen:
                raise InputError(f"{path}:{number}: the token or id in {line!r} is repeated")
            tokens[int(entry["id"])] = entry["token"]
            seen.add(entry["token"])
        ids = range(1, max(len(tokens), 1) + 1)
        if missing := [index for index in ids if index not in tokens]:
            raise InputError(
                f"{path}: no token has the id {missing[0]}; number them from `<unk> 1`, with no gap"
            )
        return cls([BLANK, *(tokens[index] for index in ids), END])

    def extended(self, units: Iterable[str]) -> "Dictionary":
        """Add the units that it lacks. All but the end symbol keep their ids."""
        return Dictionary([*self.tokens[:-1], *sorted({*units} - self.ids.keys()), END])

    def write(self, path: Path) -> None:
        lines = (f"{token} {index}\n" for index, token in enumerate(self.tokens[1:-1], 1))
        write_text(path, "".join(lines))

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def end(self) -> int:
        """The id that both starts and ends a sentence."""
        return len(self.tokens) - 1

    def encode(self, tokens: Iterable[str]) -> list[int]:
        unknown = self.ids.get(UNKNOWN, 1)
        return [self.ids.get(token, unknown) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids]

    def text(self, ids: Iterable[int]) -> str:
        return join_tokens(self.decode(ids))

    def joined(self, parts: Iterable[Sequence[int]]) -> list[int]:
        """Concatenate texts, with a space between them if that is a token, and no end symbol."""
        gap = [self.ids[SPACE]] if SPACE in self.ids else []
        return [token for own in parts for token in (*gap, *own) if token != self.end][len(gap) :]
