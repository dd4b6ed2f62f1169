"""Read SRT and VTT cues as plain text, with their times as people and other tools write them."""

import html
import itertools
import logging
import re
from collections.abc import Collection, Iterator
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
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]+)>")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s.*)?")


class ReadCue(NamedTuple):
    line: int
    start: float
    end: float
    text: str
    speaker: str = ""


def read_subtitles(path: Path) -> Iterator[ReadCue]:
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


def _cues(path: Path) -> Iterator[ReadCue]:
    # Files joined with cat keep their byte order marks.
    lines = re.split(r"\r*\n|\r", read_text(path).replace("\ufeff", ""))
    matches = enumerate((_TIMES.fullmatch(line.translate(_WIDE_MARKS)) for line in lines), 1)
    timed = {number: match for number, match in matches if match}
    is_vtt = path.suffix.lower() == ".vtt" or lines[0].startswith("WEBVTT")
    for line, text in (_vtt_texts if is_vtt else _srt_texts)(path, lines, timed):
        start, end = (_seconds(time, path, line) for time in timed[line].groups())
        voices = {_plain(name).strip() for name in _VOICE.findall(text)}
        yield ReadCue(line, start, end, _plain(text), " and ".join(sorted(voices)))


def _vtt_texts(path: Path, lines: list[str], timed: Collection[int]) -> Iterator[tuple[int, str]]:
    """Yield the number of each cue's line of times, and its text. A name may precede that line."""
    for is_filled, group in itertools.groupby(
        enumerate(lines, 1), lambda own: bool(own[1].strip())
    ):
        numbers = [number for number, _ in group]
        starts = [number for number in numbers if number in timed]
        is_other = _NO_CUE.fullmatch(lines[numbers[0] - 1])
        if is_filled and not is_other and not {*starts} & {*numbers[:2]}:
            raise _malformed(path, numbers[0])
        for start, after in itertools.pairwise([*starts, numbers[-1] + 1]):
            yield start, "\n".join(line.strip() for line in lines[start : after - 1])


def _srt_texts(path: Path, lines: list[str], timed: Collection[int]) -> Iterator[tuple[int, str]]:
    """The srt library finds the texts. It misreads short times, so it is not shown any."""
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
        yield line, cue.content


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
