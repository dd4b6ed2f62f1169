"""MuST-C's and IWSLT's layout: `SPLIT/txt/SPLIT.yaml` lists the segments of `SPLIT/wav/*`.

Beside that listing, `SPLIT.LANG` has a line of text for each segment.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from espst.base.errors import ErrorHandler, InputError
from espst.base.lines import split_lines
from espst.base.reading import counted_lines, read_text
from espst.corpus.audio_cells import AudioFinder
from espst.corpus.entries import Corpus, Entry, Languages, audio_source
from espst.corpus.shipped import with_their_splits, with_times

_CODE = r"[a-z]{2,3}(?:-[A-Z][A-Za-z]+)?"
_PAIR = re.compile(rf"({_CODE})[-_]({_CODE})")
_LAYOUTS = "txt/*.yaml", "*/txt/*.yaml", "data/*/txt/*.yaml", "*/data/*/txt/*.yaml"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def find_listings(corpus: Path) -> list[Path]:
    found = (sorted(corpus.glob(pattern)) for pattern in _LAYOUTS if corpus.is_dir())
    return [path for path in next(filter(None, found), []) if not path.name.startswith(".")]


def read_talks(
    corpus: Path, listings: Sequence[Path], asked: Languages, translates: bool, report: ErrorHandler
) -> Corpus:
    wanted = [own for own in listings if f"-{asked.target}/data/" in own.as_posix()]
    files = with_their_splits(corpus, wanted or listings)
    marks = {path.suffix[1:] for listing in files for path in _texts(listing)}
    if not marks:
        raise InputError(f"{listings[0]}: has no texts beside it, such as {listings[0].stem}.en")
    pairs = (_PAIR.fullmatch(name) for name in next(iter(files)).absolute().parts[::-1])
    source = next((pair[1] for pair in pairs if pair and {*pair.groups()} <= marks), None)
    spoken = asked.source or (source if source != asked.target else None)
    languages = Languages(spoken, asked.target).among(marks, corpus, translates)
    entries = [
        e for path, split in files.items() for e in listed_entries(path, split, languages, report)
    ]
    return Corpus(entries, languages)


def _texts(listing: Path) -> Iterator[Path]:
    beside = (path for path in listing.parent.iterdir() if path.stem == listing.stem)
    return (
        path for path in beside if re.fullmatch(_CODE, path.suffix[1:]) and path.suffix != ".txt"
    )


def _segments(listing: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each with its line. Events take little memory, and cannot nest or build objects."""
    depth, line, words = 0, 0, list[str]()
    try:
        for event in yaml.parse(read_text(listing), _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            if isinstance(event, yaml.MappingStartEvent) and depth == 2:
                line, words = event.start_mark.line + 1 if event.start_mark else 0, []
            elif isinstance(event, yaml.ScalarEvent) and depth == 2:
                words.append(event.value)
            elif isinstance(event, yaml.MappingEndEvent) and depth == 2:
                yield line, dict(zip(words[::2], words[1::2], strict=False))
            depth -= isinstance(event, yaml.CollectionEndEvent)
    except yaml.YAMLError as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else line
        raise InputError(f"{listing}:{line}: is not valid YAML; unpack the corpus again") from None


def _lines(listing: Path, language: str | None, count: int) -> list[str]:
    """A blind test set has no texts."""
    if not (language and (path := listing.with_suffix(f".{language}")).is_file()):
        return [""] * count
    mismatch = f" for the {count} segments of {listing.name}; give each segment one line"
    return counted_lines(path, split_lines(read_text(path)), count, mismatch)


def listed_entries(
    listing: Path,
    split: Mapping[str, Any],
    languages: Languages,
    report: ErrorHandler,
    given: Callable[[str], Path] | None = None,
) -> Iterator[Entry]:
    """`given` finds the recordings, if they are not in `wav/`."""
    segments, finder = (
        list(_segments(listing)),
        AudioFinder(listing.parent / ".." if listing.parent == Path() else listing.parent.parent),
    )
    texts = (_lines(listing, language, len(segments)) for language in languages)
    find = functools.cache(
        lambda name: audio_source((given or finder.find)(f"wav/{name.rpartition('/')[2]}"))
    )
    for (line, fields), transcript, translation in zip(segments, *texts, strict=True):
        where = f"{listing}:{line}"
        try:
            entry = Entry(
                where=where,
                audio=find(fields.get("wav", "")),
                translation=translation,
                transcript=transcript,
                speaker=fields.get("speaker_id", ""),
                **split,
            )
            duration = float(fields["duration"]) if "duration" in fields else None
            yield with_times(entry, float(fields.get("offset", 0)), duration)
        except ValueError as error:
            report(f"{where}: {error}")
