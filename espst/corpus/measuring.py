"""Read every recording of a corpus, for its faults and its size."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tqdm import tqdm

from espst.audio.recordings import read_source
from espst.base.errors import InputError
from espst.base.system import usable_cores
from espst.corpus.entries import Entry, collecting_errors
from espst.kaldi.datadir import Segment

_MOST_READERS = 4  # each holds a whole recording


class MeasuredEntry(NamedTuple):
    entry: Entry
    seconds: float
    rate: int


def measure(entries: Sequence[Entry]) -> list[MeasuredEntry]:
    by_recording = defaultdict(list)
    for entry in entries:
        by_recording[entry.audio, entry.channel].append(entry)
    measured = []
    readers = min(usable_cores(), _MOST_READERS)
    with collecting_errors() as report, ThreadPoolExecutor(readers) as pool:
        outcomes = pool.map(_measure, by_recording.values())
        for found, problems in tqdm(outcomes, "reading", len(by_recording), False, disable=None):
            measured += found
            for problem in problems:
                report(problem)
    return measured


def _measure(entries: Sequence[Entry]) -> tuple[list[MeasuredEntry], list[str]]:
    try:
        recording = read_source(entries[0].audio, entries[0].channel)
    except InputError as error:
        return [], [f"{entries[0].where}: {error}"]
    measured, problems = [], []
    for entry in entries:
        try:
            clip = recording.cut(Segment(entry.audio, entry.start, entry.end))
            measured.append(MeasuredEntry(entry, clip.seconds, clip.rate))
        except ValueError as error:
            problems.append(f"{entry.where}: it {error}; correct the times")
    return measured, problems
