"""The kinds of problem that `espst check` reports, and the report that collects them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


class Kind(NamedTuple):
    """A kind of problem. A `fatal` one would stop a later stage; others affect one utterance."""

    title: str
    advice: str
    fatal: bool = False


MALFORMED = Kind("faults of form", "correct each", fatal=True)
MISMATCHED = Kind("ids that a table lacks", "add the lines, or run fix_data_dir.sh", fatal=True)
UNREADABLE = Kind("inputs that cannot be read", "correct each, or remove its id", fatal=True)
STALE = Kind("features of another shape than listed", "make the data.json again", fatal=True)
WIDTHS = Kind("features of several widths", "make them all with the same settings", fatal=True)
OTHER_DICTIONARY = Kind("token ids of another dictionary", "see each", fatal=True)
TOO_LONG = Kind("inputs beyond --max-frames", "cut them into segments", fatal=True)
NOTHING_USABLE = Kind("no usable input", "check the audio and the CMVN", fatal=True)
OVERSHOOTS = Kind(
    "segments past their recording's end", "correct the times, or they get no features"
)
EMPTY_INPUTS = Kind("empty, silent or very short inputs", "listen to them, or remove them")
NOT_FINITE = Kind("inputs with NaN or infinite values", "make them again, or they are left out")
LONG_INPUTS = TOO_LONG._replace(fatal=False)  # in a directory, which may yet be filtered
RATES = Kind("several sampling rates", "all are resampled, but a low rate lacks the upper bands")
EMPTY_TEXTS = Kind(
    "empty texts", "they are not scored, and training leaves out the losses that need them"
)
LONG_TEXTS = Kind("texts beyond --maxchars", "cut them into sentences, or check the line ends")
UNKNOWN_TOKENS = Kind("many unknown tokens", "make the dictionary from text of this kind")
CTC_MISFITS = Kind(
    "transcripts too long for CTC", "check them against the audio, or use larger tokens"
)


@dataclass
class Findings:
    """The problems found, by kind, and `facts`: summary lines that describe the data set."""

    problems: dict[Kind, list[str]] = field(default_factory=dict)
    facts: list[str] = field(default_factory=list)

    def add(self, kind: Kind, detail: object) -> None:
        self.problems.setdefault(kind, []).append(str(detail))

    def count(self, fatal: bool) -> int:
        return sum(len(found) for kind, found in self.problems.items() if kind.fatal == fatal)

    def lines(self, most: int) -> Iterator[str]:
        """List up to `most` of each kind, the fatal kinds last."""
        yield from self.facts
        for kind in sorted(self.problems, key=lambda kind: kind.fatal):
            found, level = self.problems[kind], "ERROR" if kind.fatal else "WARNING"
            yield f"{level}: {kind.title} ({len(found)}); {kind.advice}"
            yield from (f"  {detail}" for detail in found[:most])
            if len(found) > most:
                yield f"  and {len(found) - most} more; see --list"
