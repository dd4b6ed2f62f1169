"""Cut the silence off both ends of a training set's utterances, so that they have fewer frames."""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espst.audio.energy_vad import frame_powers, frame_size, speech_regions
from espst.audio.recordings import Recording, read_source
from espst.audio.sound import FULL_SCALE
from espst.base.errors import InputError
from espst.base.parallel import map_in_processes, split_evenly
from espst.base.system import reuse_freed_memory
from espst.kaldi.datadir import FEATURE_TABLES, DataDir, Segment

_Job = tuple[tuple[str, int], dict[str, Segment]]  # a value of wav.scp and a channel, and its parts


def trimmed(data: DataDir, margin: float, whole_share: float, jobs: int) -> DataDir:
    """Return a directory whose `segments` keep `margin` seconds around the speech.

    A share of the utterances stays whole, since a model must still learn that silence says nothing.
    """
    data.validate(ignore=FEATURE_TABLES)
    segments = data.segments()
    sources: dict[tuple[str, int], dict[str, Segment]] = {}
    for key, own in segments.items():
        if zlib.crc32(key.encode()) >= whole_share * 2**32:
            sources.setdefault((data.table("wav.scp")[own.recording], own.channel), {})[key] = own
    work = functools.partial(_trim_sources, data.path / "wav.scp", margin)
    for found in map_in_processes(work, split_evenly([*sources.items()], jobs)):
        segments |= found
    tables = {name: own for name, own in data.tables.items() if name not in FEATURE_TABLES}
    return DataDir(data.path, tables | {"segments": {k: _line(v) for k, v in segments.items()}})


def _trim_sources(table: Path, margin: float, jobs: Sequence[_Job]) -> dict[str, Segment]:
    reuse_freed_memory()
    found: dict[str, Segment] = {}
    for source, segments in jobs:
        try:
            recording = read_source(*source)
        except InputError as error:
            name = next(iter(segments.values())).recording
            raise InputError(f"{table}: {name}: {error}") from None
        found |= {key: _around_speech(own, recording, margin) for key, own in segments.items()}
    return found


def _around_speech(segment: Segment, recording: Recording, margin: float) -> Segment:
    try:
        clip = recording.cut(segment)
    except ValueError:  # which feature extraction reports
        return segment
    powers = frame_powers([clip.samples], clip.rate)
    if not (regions := speech_regions(powers / np.float32(FULL_SCALE**2))):
        return segment
    frame = frame_size(clip.rate) / clip.rate
    start = max(regions[0][0] * frame - margin, 0)
    end = min(regions[-1][1] * frame + margin, clip.seconds)
    return segment._replace(start=segment.start + start, end=segment.start + end)


def _line(segment: Segment) -> str:
    recording, start, end, channel = segment
    times = f"{start:.3f} {-1 if end is None else f'{end:.3f}'}"
    return f"{recording} {times}" + f" {channel}" * (channel >= 0)
