"""Cut speech that has no text into utterances, for pseudo-labelling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from espst.audio.energy_vad import frame_size
from espst.audio.recordings import read_source
from espst.audio.segmentation import DurationPrior, find_spans
from espst.audio.vad import detect_speech
from espst.base.errors import InputError
from espst.corpus.entries import Entry, audio_source
from espst.corpus.folders import files_in, folded, recordings_among
from espst.kaldi.datadir import Segment

_LONGEST_WHOLE = 15.0  # seconds
_PRIOR = DurationPrior(4.0, 0.5)


def whole_recordings(paths: Sequence[Path]) -> list[Entry]:
    """A folder stands for its recordings."""
    found = []
    for path in paths:
        own = [*recordings_among(files_in(path)).values()] if path.is_dir() else [path]
        if not (own and path.exists()):
            raise InputError(f"{path}: is no recording, and holds none; correct --untranscribed")
        try:
            found += [Entry(where=str(file), audio=audio_source(file)) for file in own]
        except ValueError as error:
            raise InputError(str(error)) from None
    return found


def utterances_in(silent: Sequence[Entry], known: Sequence[Entry]) -> list[Entry]:
    """Return the speech of the `silent` entries, but for what a `known` one may already have.

    A recording may be a copy of another of its name, so such a test set's speech never gets in.
    """
    taken = defaultdict(list)
    for entry in known:
        taken[_name(entry)].append(entry)
    distinct = {entry.clip: entry for entry in silent}.values()
    found = (part for entry in distinct for part in _parts(entry))
    return [own for own in found if not any(_overlap(own, other) for other in taken[_name(own)])]


def _name(entry: Entry) -> str:
    return folded(Path(entry.audio).stem)


def _overlap(first: Entry, second: Entry) -> bool:
    return max(first.start, second.start) < min(own.end or float("inf") for own in (first, second))


def _parts(entry: Entry) -> Iterator[Entry]:
    if entry.end and entry.end - entry.start <= _LONGEST_WHOLE:
        yield entry
        return
    try:
        recording = read_source(entry.audio, entry.channel)
        samples, rate = recording.cut(Segment(entry.audio, entry.start, entry.end))
    except (InputError, ValueError) as error:
        raise InputError(f"{entry.where}: {error}") from None
    if len(samples) <= _LONGEST_WHOLE * rate:
        yield entry
        return
    frame = frame_size(int(rate)) / rate
    for span in find_spans(detect_speech([samples], int(rate), "silero"), _PRIOR):
        start, end = (round(entry.start + own * frame, 3) for own in (span.first, span.last))
        yield replace(entry, start=start, end=end, id="")
