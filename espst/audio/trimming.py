"""Cut the silence off both ends of a training set's utterances, so that they have fewer frames."""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espst.audio.energy_vad import frame_powers, frame_size, speech_regions
from espst.audio.recordings import Recording
from espst.audio.sound import FULL_SCALE
from espst.audio.sources import Source, sources_of
from espst.base.parallel import map_in_processes, split_evenly
from espst.base.system import reuse_freed_memory
from espst.kaldi.datadir import FEATURE_TABLES, DataDir, Segment


def trimmed(data: DataDir, channel: int, margin: float, whole_share: float, jobs: int) -> DataDir:
    """Return a directory whose `segments` keep `margin` seconds around the speech.

    A share of the utterances stays whole, since a model must still learn that silence says nothing.
    """
    work = functools.partial(_trim_sources, data.path, margin, whole_share)
    parts, segments = split_evenly(sources_of(data, channel), jobs), data.segments()
    for found in map_in_processes(work, parts):
        segments |= found
    tables = {name: own for name, own in data.tables.items() if name not in FEATURE_TABLES}
    return DataDir(data.path, tables | {"segments": {k: _line(v) for k, v in segments.items()}})


def _trim_sources(
    folder: Path, margin: float, whole_share: float, sources: Sequence[Source]
) -> dict[str, Segment]:
    reuse_freed_memory()
    found: dict[str, Segment] = {}
    for source in sources:
        keys = [key for key in source.segments if zlib.crc32(key.encode()) >= whole_share * 2**32]
        if keys:
            recording = source.read(folder)
            found |= {key: _around_speech(source.segments[key], recording, margin) for key in keys}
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
