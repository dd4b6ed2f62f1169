"""What the headings of a corpus's table mean."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from espst.base.errors import InputError, suggestion
from espst.text.normalise import normalise

TIMES = "start", "end"
COLUMNS = ("audio", "translation", "transcript", "speaker", *TIMES, "split")

_SYNONYMS = {
    "audio": r"(audio|sound|wave?|media|recording|clip|(?=file|path)) ?(file)? ?(name|path)?",
    "translation": r"(free )?translations?|target( text)?|tgt text",
    "transcript": r"transcript(ion)?s?|source text|src text",
    "speaker": r"speaker( id| name)?|participant|spk",
    "start": r"(start|begin|beginning)( ?time)?|tmin|xmin",
    "end": r"(end|stop|finish)( ?time)?|tmax|xmax",
    "split": r"split",
}
# As in `Start (s)`, `start_ms`, and ELAN's `Begin Time - hh:mm:ss.ms`.
_REMARK = re.compile(r"(?P<name>.+?)(?: ?[(\[](?P<remark>.*)[)\]]| - (?P<after>.*))?")
_UNIT_AT_END = re.compile(r"(.+?)(?: in)? (s|sec|secs|seconds|ms|msec|millis\w*|min|minutes)")
_SECONDS_IN = {r"ms|msecs?|milli\w*": 0.001, r"min|mins|minutes?": 60.0}
_IN_SECONDS = re.compile(r"|s|secs?|seconds?|(h+:)?(m+:)?s+([.,]\w+)?")


class Column(NamedTuple):
    """`name` is one of COLUMNS, or empty. `unit` is a time's, in seconds; 0 if it is unknown."""

    heading: str
    name: str = ""
    unit: float = 1.0
    rank: int = 0  # of several for one name, the highest counts


class Headings(NamedTuple):
    """The names of further headings: those that the user gives, and those that may be meant."""

    given: Mapping[str, str]
    synonyms: Mapping[str, str]


def plain(heading: str) -> str:
    return " ".join(normalise(heading).casefold().replace("_", " ").split())


def chosen_columns(pairs: Sequence[str]) -> dict[str, str]:
    """Read `--columns`, and return each heading's name."""
    chosen = {}
    for name, _, heading in (pair.partition("=") for pair in pairs):
        if name.strip() not in COLUMNS or not heading:
            hint = suggestion(name, COLUMNS) or f"; write NAME=HEADING, of {', '.join(COLUMNS)}"
            raise InputError(f"--columns: {name!r} is not a name with its heading{hint}")
        chosen[plain(heading)] = name.strip()
    return chosen


def column_of(heading: str, chosen: Mapping[str, str], synonyms: Mapping[str, str] = {}) -> Column:
    if not (parts := _REMARK.fullmatch(text := plain(heading))):
        return Column(heading)
    bare, remark = parts["name"], parts["remark"] or parts["after"] or ""
    if not remark and (ending := _UNIT_AT_END.fullmatch(bare)):
        bare, remark = ending.groups()
    known = (name for name, words in _SYNONYMS.items() if re.fullmatch(words, bare))
    if not (name := chosen.get(text) or next(known, "")):
        return Column(heading, synonyms.get(bare, ""), rank=-1)
    units = (seconds for words, seconds in _SECONDS_IN.items() if re.fullmatch(words, remark))
    unit = next(units, 1.0 if _IN_SECONDS.fullmatch(remark) else 0.0)
    rank = 3 if text in chosen else 2 if text == name else int(bare == name)
    return Column(heading, name, unit if name in TIMES else 1.0, rank)
