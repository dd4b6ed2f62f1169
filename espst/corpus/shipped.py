"""What corpora that come from other toolkits share: splits in files' names, and clips' times."""

import functools
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import soundfile

from espst.base.errors import InputError, first_few
from espst.corpus.entries import TEST, Entry, split_named

logger = logging.getLogger(__name__)

_SHARD = re.compile(r"(-\d+-of-\d+.*|\.\d+)?(\.(jsonl?|tsv|csv|parquet|yaml|gz))+$")
_SLACK = 0.011  # seconds, as durations are often rounded to two places


def split_in(name: str) -> tuple[str, str]:
    """Return a name's split, and the name from there on: `tst-HE` for `cuts_tst-HE.jsonl.gz`."""
    stem = _SHARD.sub("", name)
    for word in re.finditer(r"[A-Za-z]+", stem):
        if split := split_named(word[0]):
            rest = re.sub(r"[_.-](st|asr|manifest|cuts)$", "", stem[word.start() :])
            return split, re.sub(r"[^\w.-]+", "_", rest, flags=re.ASCII)
    return "", ""


def split_of(file: Path, corpus: Path) -> tuple[str, str]:
    """The file's own name comes before its folders'."""
    parts = file.relative_to(corpus).parts[::-1]
    return next((own for own in map(split_in, parts) if own[0]), ("", ""))


def with_their_splits(corpus: Path, files: Sequence[Path]) -> dict[Path, Mapping[str, str]]:
    """Return the files to read, each with the `split` and `test_set` of its entries."""
    found = {file: split_of(file, corpus) for file in files}
    if any(split for split, _ in found.values()):
        if others := [file.name for file, (split, _) in found.items() if not split]:
            logger.info("%s: %s belong to no split, and are not used", corpus, first_few(others))
        found = {file: own for file, own in found.items() if own[0]}
    if len(roots := sorted({_root(file, corpus) for file in found})) > 1:
        raise InputError(f"{corpus}: holds several corpora; give one of {first_few(roots)}")
    tests = sorted({name for split, name in found.values() if split == TEST})
    main = next((name for name in (TEST, "tst-COMMON", *tests) if name in tests), "")
    if tests[1:]:
        logger.info("%s: its set %s is called test", corpus, main)
    return {
        file: {"split": split, "test_set": name if split == TEST and name != main else ""}
        for file, (split, name) in found.items()
    }


def _root(file: Path, corpus: Path) -> Path:
    parts = file.parent.relative_to(corpus).parts
    return corpus.joinpath(
        *(own for own in parts if not (split_in(own)[0] or own in ("data", "txt")))
    )


@functools.lru_cache(1024)
def _header(audio: str, *_version: int) -> tuple[int, float] | None:
    try:
        info = soundfile.info(audio)
    except soundfile.SoundFileError:
        return None
    return info.samplerate, info.duration


def rate_and_seconds(audio: str) -> tuple[int, float] | None:
    """Return None for what only FFmpeg or a shell can read."""
    return _header(audio, Path(audio).stat().st_mtime_ns) if Path(audio).is_file() else None


def with_times(entry: Entry, start: float, duration: float | None) -> Entry:
    """A clip that is all of its recording gets no times, just as in a table. Raises ValueError."""
    if not 0 <= start < 1e9 or not (duration is None or 0 < duration < 1e9):
        raise ValueError(f"it starts at {start:g} s, and lasts {duration} s; correct the times")
    header = rate_and_seconds(entry.audio) if duration and not start else None
    is_whole = duration is None or (header and duration > header[1] - _SLACK)
    end = None if is_whole else round(start + (duration or 0), 6)
    return replace(entry, start=round(start, 6), end=end)
