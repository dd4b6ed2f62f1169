"""Decode the utterances that a corpus or a list of segments gives, one result for each."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from espst.annotations.result import Result
from espst.corpus.entries import Entry
from espst.translate.clips import GivenSegment, Segmentation
from espst.translate.engine import Engine
from espst.translate.recordings import decode_recordings
from espst.translate.sources import stored_source


def decode_entries(
    engine: Engine, entries: Sequence[Entry], task: str, track: int | None = None
) -> list[Result]:
    """Return a result for each run of entries that share a recording, in the entries' order."""
    given = defaultdict(list)
    for entry in entries:
        given[_sound(entry)].append(
            GivenSegment(entry.start, entry.end, entry.speaker, entry.where)
        )
    with ExitStack() as copies:
        segmentations = [
            Segmentation.of(stored_source(audio, copies, track, channel), engine.segmenter, own)
            for (audio, channel), own in given.items()
        ]
        results = dict(
            zip(given, decode_recordings(engine, segmentations, task, True), strict=True)
        )
    left = {sound: iter(result.segments) for sound, result in results.items()}
    return [
        replace(results[sound], segments=tuple(next(left[sound]) for _ in run))
        for sound, run in itertools.groupby(entries, _sound)
    ]


def by_recording(results: Sequence[Result]) -> list[Result]:
    """Join the results of each recording, with their segments in the order of time."""
    parts = defaultdict(list)
    for result in results:
        parts[result.path].append(result)
    return [
        replace(
            own[0],
            segments=tuple(sorted((s for r in own for s in r.segments), key=lambda s: s.start)),
        )
        for own in parts.values()
    ]


def _sound(entry: Entry) -> tuple[str, int]:
    return entry.audio, entry.channel
