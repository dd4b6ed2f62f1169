"""Count a text's most frequent n-grams, and read and write them as `count tokens` lines."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from espst.base.errors import InputError
from espst.base.reading import numbered_lines
from espst.base.writing import write_text
from espst.text.dictionary import END
from espst.text.normalise import tokens_in

Ngrams = Mapping[tuple[str, ...], int]

_ADVICE = "make the file with `espst count_ngrams`"


def top_ngrams(sentences: Iterable[Sequence[str]], order: int, top: int) -> Ngrams:
    """Return the `top` n-grams, with <eos> around each sentence. Ties are sorted by token."""
    counts: Counter[tuple[str, ...]] = Counter()
    for sentence in sentences:
        tokens = (END, *sentence, END)
        counts.update(tokens[start : start + order] for start in range(len(tokens) - order + 1))
    return dict(heapq.nsmallest(top, counts.items(), key=lambda item: (-item[1], item[0])))


def write_ngrams(path: Path, ngrams: Ngrams) -> None:
    write_text(path, "".join(f"{count}\t{' '.join(own)}\n" for own, count in ngrams.items()))


def read_ngrams(path: Path) -> Ngrams:
    ngrams: Counter[tuple[str, ...]] = Counter()
    for number, line in numbered_lines(path):
        count, *tokens = tokens_in(line) or [""]
        if not (count.isdecimal() and len(count) < 19 and int(count) and tokens):
            raise InputError(
                f"{path}:{number}: expected a count and its tokens, not {line[:60]!r}; {_ADVICE}"
            )
        if len(tokens) != (order := len(next(iter(ngrams), tokens))):
            raise InputError(
                f"{path}:{number}: has {len(tokens)} tokens, and the first line {order}; {_ADVICE}"
            )
        ngrams[tuple(tokens)] += int(count)
    if not ngrams:
        raise InputError(f"{path}: holds no n-grams; {_ADVICE}")
    return ngrams
