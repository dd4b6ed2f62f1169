"""Voice activity detection (VAD): find the stretches of a recording that are speech."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from espst.audio.energy_vad import FRAME, frame_powers, runs, speech_regions
from espst.audio.silero import CHUNK_SECONDS, SileroStream
from espst.audio.sound import FULL_SCALE, Samples, gain
from espst.kaldi.matrices import Matrix

Region = tuple[int, int]  # its start and exclusive end frame

_ONSET, _OFFSET = 0.5, 0.35  # probabilities
# Durations, in frames.
_BRIDGED, _SHORTEST, _REACH = 5, 8, 15


class Activity(NamedTuple):
    """Each frame's power (frames,), which is 1 at full scale, and the regions of speech."""

    power: Matrix
    regions: list[Region]


def detect_speech(blocks: Iterable[Samples], rate: int, vad: str) -> Activity:
    """`vad` is "silero" or "energy". The blocks may be on either scale."""
    silero, peak = SileroStream(rate) if vad == "silero" else None, 0.0

    def heard() -> Iterator[Samples]:
        nonlocal peak
        for block in blocks:
            peak = max(peak, float(np.abs(block).max(initial=0)))
            if silero:
                silero.feed(block)
            yield block

    power = frame_powers(heard(), rate) * (gain(peak) / FULL_SCALE) ** 2
    loud = speech_regions(power)
    if silero is None or not len(power):
        return Activity(power, loud)
    probabilities, seconds = silero.finish(), round(rate * FRAME) / rate
    times = (np.arange(len(power)) + 0.5) * seconds / CHUNK_SECONDS - 0.5
    by_frame = np.interp(times, np.arange(len(probabilities)), probabilities)
    return Activity(power, _refined(by_frame, loud))


def _refined(probabilities: Matrix, loud: Sequence[Region]) -> list[Region]:
    """Silero says what is speech, but is late at both ends. Loudness knows the edges better."""
    is_loud, speech = np.zeros((2, len(probabilities)), bool)
    for start, end in loud:
        is_loud[start:end] = True
    for start, end in runs(probabilities > _OFFSET, _BRIDGED).tolist():
        if end - start >= _SHORTEST and probabilities[start:end].max() > _ONSET:
            near = slice(max(start - _REACH, 0), end + _REACH)
            speech[near] |= is_loud[near]
            inside = np.flatnonzero(is_loud[start:end])
            is_heard = len(inside) > (end - start) / 2
            speech[start:end] |= is_loud[start:end] if is_heard else True
    return [(start, end) for start, end in runs(speech).tolist()]


def suitable_vad(clips: Sequence[tuple[Samples, int]]) -> str:
    """Silero does not take whistling, drumming or some singing for speech; loudness does."""
    heard = sum(bool(detect_speech([samples], rate, "silero").regions) for samples, rate in clips)
    return "silero" if heard >= 0.7 * len(clips) else "energy"
