"""Merge neighbouring segments into one chunk for Whisper, and divide its text among them again.

Whisper makes fewer errors with more context, and a chunk has less padding than its segments.
This is the merging of WhisperX (Bain et al., 2023), but the user still gets the short segments.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from espst.audio.recordings import Recording
from espst.audio.segmentation import FORCED_CUT_PAUSE, LONGEST
from espst.decoding.batch import Decoded
from espst.pretrained.whisper import Alignment
from espst.search.forced_alignment import Floats
from espst.search.hypotheses import Hypothesis
from espst.translate.clips import Clip, Cut

_LONGEST_WORDLESS = 3.0  # seconds; after a longer time with no token, Whisper has skipped speech
_SLACK = 0.15  # seconds by which a short word may seem to end before the pause that it follows


def merged(clips: Iterable[Clip]) -> Iterator[Clip]:
    """Yield the chunks of one recording's clips. The user's own segments stay apart."""
    group: list[Clip] = []
    for clip in clips:
        if group and not _continues(group[0].cut, group[-1].cut, clip.cut):
            yield _chunk(group)
            group = []
        group.append(clip)
    yield from [_chunk(group)] if group else []


def _continues(first: Cut, before: Cut, cut: Cut) -> bool:
    if cut.given >= 0 or before.maybe_noise or cut.maybe_noise:
        return False
    return cut.start - before.end < FORCED_CUT_PAUSE and cut.last - first.first <= LONGEST


def _chunk(group: Sequence[Clip]) -> Clip:
    """What lies between the clips' margins becomes silence."""
    head, tail = group[0], group[-1]
    if head is tail:
        return head
    rate = head.recording.rate
    starts = [round(own.cut.first * rate) - round(head.cut.first * rate) for own in group]
    samples = np.zeros(starts[-1] + len(tail.recording.samples), head.recording.samples.dtype)
    for start, own in zip(starts, group, strict=True):
        samples[start : start + len(own.recording.samples)] = own.recording.samples
    cut = head.cut._replace(end=tail.cut.end, last=tail.cut.last)
    return Clip(Recording(samples, rate), cut, head.language, tuple(group))


def divided(decoded: Decoded, chunk: Clip, word_starts: Sequence[bool]) -> list[Decoded] | None:
    """Return what each part would have been decoded as, or None if the text does not fit them.

    A Whisper that was fine-tuned on short utterances, for one, may stop after a first sentence.
    """
    found = decoded.alignment
    if not found or found.times is None or decoded.nbests[0][0].truncated:
        return None
    tokens, log_probs = decoded.nbests[0][0].tokens[:-1], found.log_probs
    times, cuts = chunk.cut.first + found.times, [own.cut for own in chunk.parts]
    if np.diff([chunk.cut.start, *times[:, 0], chunk.cut.end]).max() > _LONGEST_WORDLESS:
        return None
    may_cut = np.array([word_starts[token] for token in tokens])
    places = [_first_after(before.end, cut.start, times, may_cut) for before, cut in pairwise(cuts)]
    bounds = list(pairwise([0, *places, len(tokens)]))
    if any(start >= end for start, end in bounds):
        return None
    return [
        Decoded(
            [[Hypothesis(tokens[start:end], float(log_probs[start:end].sum()))]],
            alignment=Alignment(
                times[start:end] - cut.first, found.no_speech, log_probs[start:end]
            ),
        )
        for cut, (start, end) in zip(cuts, bounds, strict=True)
    ]


def _first_after(start: float, end: float, times: Floats, may_cut: NDArray[np.bool_]) -> int:
    """Return the index of the token that starts the word after a pause, or 0 if none does.

    It goes by the tokens' ends, since Whisper counts a pause as part of the token after it.
    """
    return int(np.argmax(may_cut & (times[:, 1] > max(end - _SLACK, (start + end) / 2))))
