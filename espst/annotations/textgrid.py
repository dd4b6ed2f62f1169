"""Praat's TextGrids, in the long or the short text form.

praatio writes them. It is not used for reading, as it drops the sign of a negative time, takes a
label such as `item [1]` for structure, and accepts a file that was cut short.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from espst.annotations.tiers import Annotation, NewTier, Tier, are_words, read_limited, speaker_in
from espst.base.errors import InputError

# Only quoted texts and numbers that stand alone are data; `xmin =` and `item [1]:` are comments.
_VALUE = re.compile(
    r'"((?:[^"]++|"")*+)"|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)(?![^\s!])|!.*'
)
_INTERVALS, _POINTS = "IntervalTier", "TextTier"
_SILENCE = {"silent", "sil", "sp", "<sil>", "<p:>", "<eps>"}  # as Praat and aligners label it

Grid = dict[str, Any]  # as praatio has it


class TextGridFile:
    media_names: Sequence[str] = ()

    def __init__(self, path: Path, grid: Grid, recording: Path | None) -> None:
        self.path, self.recording, self._grid = path, recording, grid
        self.tiers: Sequence[Tier] = [_tier(t) for t in grid["tiers"] if t["class"] == _INTERVALS]

    @classmethod
    def read(cls, path: Path, recording: Path | None) -> "TextGridFile":
        with path.open("rb") as file:
            if file.read(12) == b"ooBinaryFile":
                raise InputError(f"{path}: is binary; in Praat, choose Save as text file")
        return cls(path, _Values(path).grid(), recording)

    @classmethod
    def empty(cls, recording: Path | None, seconds: float) -> "TextGridFile":
        return cls(Path(), {"xmin": 0, "xmax": max(seconds, 0.001), "tiers": []}, recording)

    def with_tiers(self, added: Sequence[NewTier], folder: Path) -> str:
        from praatio.utilities.textgrid_io import getTextgridAsStr

        ends = (own.end for tier in added for own in tier.annotations)
        limits = {"xmin": self._grid["xmin"], "xmax": max([self._grid["xmax"], *ends])}
        tiers = [
            limits | {"class": _INTERVALS, "name": name, "entries": [*_with_gaps(own, **limits)]}
            for name, own, *_ in added
        ]
        grid = limits | {"tiers": [*self._grid["tiers"], *tiers]}
        return str(getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=False))


def _with_gaps(annotations: Sequence[Annotation], xmin: float, xmax: float) -> Iterator[Annotation]:
    """Praat's intervals cover all of a tier."""
    for own in (*annotations, Annotation(xmax, xmax, "")):
        start = max(own.start, xmin)
        yield from [Annotation(xmin, start, "")] * (start > xmin)
        yield from [own._replace(start=start)] * (own.end > start)
        xmin = max(own.end, xmin)


def _tier(tier: Grid) -> Tier:
    """An interval with no text is a pause, unless the tier has nothing but boundaries."""
    every = [Annotation(start, end, text.strip()) for start, end, text in tier["entries"]]
    spoken = [own for own in every if own.text and own.text not in _SILENCE]
    has_boundaries_alone = len(every) > 1 and not any(own.text for own in every)
    return Tier(
        name=tier["name"],
        annotations=[a for a in (every if has_boundaries_alone else spoken) if a.end > a.start],
        timed_by=tier["name"],
        speaker=speaker_in(tier["name"]),
        has_words=are_words([own.text for own in spoken], [own.end - own.start for own in spoken]),
    )


class _Values:
    def __init__(self, path: Path) -> None:
        self._path, self._text = path, re.sub(r"\r*\n|\r", "\n", read_limited(path))
        self._matches = (match for match in _VALUE.finditer(self._text) if match.lastindex)

    def grid(self) -> Grid:
        heading = [match[1] for _, match in zip(range(2), self._matches, strict=False)]
        if heading[1:] != ["TextGrid"]:
            raise InputError(f"{self._path}: is not a TextGrid; save it from Praat as a text file")
        grid: Grid = {"xmin": self._number(), "xmax": self._number()}
        count = 0 if "<absent>" in self._text[:200] else int(self._number())
        grid["tiers"] = [self._tier() for _ in range(count)]
        if extra := next(self._matches, None):
            raise self._malformed(extra, "the end of the file")
        return grid

    def _tier(self) -> Grid:
        if (kind := self._next(1, "a tier's class"))[1] not in (_INTERVALS, _POINTS):
            raise self._malformed(kind, "a tier's class")
        tier: Grid = {"class": kind[1], "name": self._label()}
        tier |= {"xmin": self._number(), "xmax": self._number()}
        times, count = range(1 + (kind[1] == _INTERVALS)), int(self._number())
        entries = [(*(self._number() for _ in times), self._label()) for _ in range(count)]
        return tier | {"entries": entries}

    def _number(self) -> float:
        return float(self._next(2, "a number")[2])

    def _label(self) -> str:
        return self._next(1, "a text in quotes")[1].replace('""', '"')

    def _next(self, group: int, wanted: str) -> re.Match[str]:
        if not (match := next(self._matches, None)):
            raise InputError(f"{self._path}: ends too early; save it again from Praat")
        if match.lastindex != group:
            raise self._malformed(match, wanted)
        return match

    def _malformed(self, match: re.Match[str], wanted: str) -> InputError:
        line = self._text.count("\n", 0, match.start()) + 1
        return InputError(
            f"{self._path}:{line}: expected {wanted}, not {match[0][:30]!r}; check the sizes, the "
            "quotes and the decimal points up to here, or save it again from Praat"
        )
