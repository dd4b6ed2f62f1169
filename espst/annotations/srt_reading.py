"""Read an SRT file's cues as plain text, with their times as people and other tools write them."""

import html
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import srt

from espst.base.errors import InputError, first_few
from espst.base.reading import read_text

logger = logging.getLogger(__name__)

_TIMES = re.compile(r"[ \t]*(?P<start>\d[\d:.,]*)[ \t]*-[ -]* *>[ \t]*(?P<end>\d[\d:.,]*).*")
_WIDE_MARKS = str.maketrans("\uff0c\uff0e\u3002\uff1a", ",..:")
_TIME_FORMS = (  # hours, minutes, seconds and their fraction
    re.compile(r"(?:(\d+):)?(\d+):(\d\d?)(?:[,.](\d*))?"),
    re.compile(r"(\d+)[:.,](\d+)[:.,](\d\d?)(?:[,.]|:(?=\d{3}$))(\d*)"),
    re.compile(r"(\d+)\.(\d+)\.(\d\d)()"),
)
_ANY_TIMES = "00:00:00,000 --> 00:00:00,000"

# Other words in angle brackets, such as <laughs>, are text.
_TAGS = "b|big|c|center|div|em|font|i|lang|p|ruby|s|small|span|strike|strong|sub|sup|u|v"
_STYLING = re.compile(
    rf"<rt>.*?</rt>|</?(?:{_TAGS})(?:[\s.][^<>]*)?>|<[\d:]+\.\d+>"
    r"|\{\\[^}]*\}|\{/?[ibus]\}|\{[a-z]:[^}]*\}",
    re.IGNORECASE,
)
_BREAK = re.compile(r"</?br\s*/?>|\\[nh]", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")  # html.unescape alone would read the &not of R&nothing


class SrtCue(NamedTuple):
    line: int
    start: float
    end: float
    text: str


def read_srt(path: Path) -> Iterator[SrtCue]:
    """Yield the cues. Those of no length are named and left out."""
    instants = []
    for cue in _cues(path):
        if cue.end < cue.start:
            raise InputError(f"{path}:{cue.line}: the cue ends before it starts; correct the times")
        if cue.end == cue.start:
            instants.append(f"{path}:{cue.line}")
        else:
            yield cue
    if instants:
        logger.warning("cues of no length are left out: %s", first_few(instants))


def _cues(path: Path) -> Iterator[SrtCue]:
    """The srt library finds the texts. It misreads short times, so it is not shown any."""
    # Files joined with cat keep their byte order marks.
    lines = re.split(r"\r*\n|\r", read_text(path).replace("\ufeff", ""))
    matches = enumerate((_TIMES.fullmatch(line.translate(_WIDE_MARKS)) for line in lines), 1)
    timed = {number: match for number, match in matches if match}
    text = "\n".join(_ANY_TIMES if n in timed else line.strip() for n, line in enumerate(lines, 1))
    try:
        parsed = list(srt.parse(text)) if text.strip() else []
    except srt.SRTParseError as error:
        skipped = len(error.unmatched_content) - len(error.unmatched_content.lstrip())
        raise _malformed(path, text.count("\n", 0, error.expected_start + skipped) + 1) from None
    except (ValueError, OverflowError):
        raise _malformed(path, 1) from None
    if len(parsed) > len(timed):
        raise _malformed(path, 1)
    numbers = list(timed)
    for index, (line, cue) in enumerate(zip(numbers, parsed, strict=False)):
        if _ANY_TIMES in cue.content:  # the parser reads a malformed cue as text
            raise _malformed(path, numbers[min(index + 1, len(numbers) - 1)])
        start, end = (_seconds(time, path, line) for time in timed[line].groups())
        yield SrtCue(line, start, end, _plain(cue.content))


def _seconds(time: str, path: Path, line: int) -> float:
    match = next(filter(None, (form.fullmatch(time) for form in _TIME_FORMS)), None)
    if not match or len(time) > 30:
        raise _malformed(path, line)
    hours, minutes, seconds, fraction = match.groups("0")
    # Tools that round milliseconds up write a whole second as ,1000.
    part = 1.0 if time.endswith(",1000") else float(f"0.{fraction}")
    return round(3600 * int(hours) + 60 * int(minutes) + int(seconds) + part, 6)


def _plain(text: str) -> str:
    bare = _BREAK.sub("\n", _STYLING.sub("", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), bare)


def _malformed(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}:{line}: this is not a cue; write a number, a line such as "
        "`00:00:01,500 --> 00:00:03,000`, and the text"
    )
