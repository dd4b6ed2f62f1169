"""Write subtitles. At most two lines of 42 columns are on the screen at a time."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from espst.annotations.line_breaking import columns, fill, unbreakable
from espst.annotations.segments import Segment

_COLUMNS = 42
_SHORTEST, _LONGEST = 0.7, 7.0  # seconds on the screen
# SRT has no escapes. A word joiner, which is invisible, keeps a player from seeing a tag there.
_SRT_MARKUP = re.compile(r"(?<=[<{\\])|(?<=--)(?=>)")


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def cues(segments: Sequence[Segment], duration: float) -> list[Cue]:
    spoken = sorted((own for own in segments if own.text), key=lambda own: own.start)
    found = [cue for segment in spoken for cue in _cues_of(segment)]
    limits = [*(cue.start for cue in found[1:]), duration]
    return [
        cue._replace(end=max(cue.end, min(cue.start + _SHORTEST, limit)))
        for cue, limit in zip(found, limits, strict=False)
    ]


def _cues_of(segment: Segment) -> Iterator[Cue]:
    """Split a segment into cues, each timed in proportion to its position in the text."""
    texts = _pages(segment.text, segment.end - segment.start)
    shares = np.cumsum([0, *map(len, texts)]) / sum(map(len, texts))
    spoken = np.array([0, *accumulate(len(word.text) + 1 for word in segment.words)], float)
    starts = [segment.start, *(word.start for word in segment.words[1:]), segment.end]
    timed = len(spoken) > 2 and starts[-2] < segment.end and starts[1] > segment.start
    knots = (spoken / spoken[-1], starts) if timed else ([0, 1], [segment.start, segment.end])
    for text, (start, end) in zip(texts, pairwise(np.interp(shares, *knots)), strict=True):
        yield Cue(float(start), float(end), text)


def _pages(text: str, seconds: float) -> list[str]:
    """Split a text into as few cues as possible, with lines of even length."""
    pieces = unbreakable(text, _COLUMNS, columns)

    def lines(width: int) -> list[str]:
        return fill(pieces, width, columns)

    needed = len(lines(_COLUMNS))
    count = max(math.ceil(needed / 2), math.ceil(seconds / _LONGEST))
    each = 2 if needed > count else 1
    narrowest = min(max(columns(piece.strip()) for piece in pieces), _COLUMNS)
    layouts = map(lines, range(narrowest, _COLUMNS + 1))
    even = next(layout for layout in layouts if len(layout) <= each * count)
    return ["\n".join(even[start : start + each]) for start in range(0, len(even), each)]


def _times(cue: Cue, point: str) -> str:
    def clock(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"


def _srt(found: Sequence[Cue]) -> str:
    texts = (_SRT_MARKUP.sub("\u2060", cue.text) for cue in found)
    numbered = enumerate(zip(found, texts, strict=True), 1)
    return "".join(f"{n}\n{_times(cue, ',')}\n{text}\n\n" for n, (cue, text) in numbered)


def _vtt(found: Sequence[Cue]) -> str:
    blocks = (f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in found)
    return "WEBVTT\n\n" + "".join(blocks)


# The subtitle formats that `espst translate` writes, by file extension.
WRITERS = {"srt": _srt, "vtt": _vtt}


def render(format: str, segments: Sequence[Segment], duration: float) -> str:
    return WRITERS[format](cues(segments, duration))
