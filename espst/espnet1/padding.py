"""Lengthen the segments of recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from espst.base.options import option
from espst.kaldi.datadir import Segment


@dataclass(frozen=True, kw_only=True)
class Padding:
    """Padding, in seconds"""

    start_padding: float = option("before each segment", 0.1)
    end_padding: float = option("after each", 0.1)
    last_segment_end_padding: float = option("the most after a recording's last", 0.1)
    fix_overlapping_segments: bool = option("neighbours that overlap meet halfway", True)


def padded(segments: Mapping[str, Segment], padding: Padding) -> dict[str, list[float]]:
    """Return each segment's start and end. One that runs to its recording's end keeps -1."""
    times = {key: [at.start, -1 if at.end is None else at.end] for key, at in segments.items()}
    recordings: dict[str, list[list[float]]] = {}
    for key, segment in segments.items():
        if segment.end is not None:
            recordings.setdefault(segment.recording, []).append(times[key])
    for spans in recordings.values():
        spans.sort(key=sum)
        latest = max(end for _, end in spans) + padding.last_segment_end_padding
        for span in spans:
            span[0] = max(span[0] - padding.start_padding, 0)
            span[1] = min(span[1] + padding.end_padding, latest)
        for first, second in pairwise(spans):
            if padding.fix_overlapping_segments and first[1] > second[0]:
                first[1] = second[0] = (first[1] + second[0]) / 2
    return times
