"""Align a transcript, a sentence a line, to a recording of any length."""

import bisect
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from espst.annotations.alignment import AlignedLine
from espst.annotations.segments import Word
from espst.base.errors import InputError, first_few
from espst.kaldi.matrices import Matrix
from espst.search.forced_alignment import Indices, force_align, locate_lines, relative_to_best
from espst.text.dictionary import SPACE, WORD_START
from espst.text.normalise import normalise
from espst.translate.clips import Segmentation
from espst.translate.engine import Engine
from espst.translate.recordings import windows
from espst.translate.word_times import fitted, timed_words

logger = logging.getLogger(__name__)

MOST_CHARACTERS = 5000  # in a line

_SILENCE_COST = 4.0  # in nats, for each second without speech inside a line
_LONGEST_GAP = 3.0  # seconds, beyond which a silence costs no more
_TIE = 1e-3  # so that the likeliest token of a frame stays the likeliest, for the anchors
_ONSET, _DECAY = 0.2, 0.3  # seconds by which speech may precede and outlast its CTC spikes


class _Frames(NamedTuple):
    """Those of all the speech: log-ratios (frames, tokens), times (frames, 2), pauses' costs."""

    log_ratios: Matrix
    times: Matrix
    pauses: Matrix


class _Spiked(NamedTuple):
    """A line from its first CTC spike to its last, with each word and its characters."""

    line: AlignedLine
    start: float
    end: float
    words: Sequence[tuple[Word, Sequence[Word]]]


def align_lines(
    engine: Engine, segmentation: Segmentation, lines: Sequence[str], name: object
) -> list[AlignedLine]:
    """Return each line that is not blank. `name` is the text's, for messages."""
    texts = {number: text for number, line in enumerate(lines, 1) if (text := normalise(line))}
    tokens = {number: own for number in texts if (own := engine.source_tokeniser(texts[number]))}
    if not tokens:
        raise InputError(f"{name}: has no letter that the model knows; give the transcript")
    columns = np.unique([0, *(token for own in tokens.values() for token in own)])
    numbers, ids = [*tokens], [np.searchsorted(columns, own).tolist() for own in tokens.values()]
    frames, aligned = _frames(engine, segmentation, columns), {}
    for index, (start, end) in locate_lines(frames.log_ratios, frames.pauses, ids).items():
        number, heard = numbers[index], _Frames(*(part[start:end] for part in frames))
        spelt = engine.source_tokeniser.dictionary.decode(tokens[number])
        aligned[number] = _aligned(number, texts[number], spelt, ids[index], heard)
    found = _to_speech([own for _, own in sorted(aligned.items()) if own], segmentation)
    by_number = {own.line: own for own in found}
    if lost := [number for number in texts if number not in by_number]:
        logger.warning(
            "%s: %d lines were not found in the speech: %s", name, len(lost), first_few(lost, 20)
        )
    return [by_number.get(number) or AlignedLine(number, texts[number]) for number in texts]


def check_lines(lines: Sequence[str], name: object) -> None:
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            raise InputError(
                f"{name}:{number}: has over {MOST_CHARACTERS:,} characters; give a sentence a line"
            )


def _frames(engine: Engine, segmentation: Segmentation, columns: Indices) -> _Frames:
    """Keep the tokens of the text, and one more column for the likeliest of all."""
    ratios, edges = [np.zeros((0, len(columns) + 1), np.float32)], [np.zeros((0, 2))]
    ids = engine.source_tokeniser.dictionary.ids  # some models fill every pause with spaces
    blanks = [0, *(ids[token] for token in (SPACE, WORD_START) if token in ids)]
    bar = tqdm(desc="align", total=len(segmentation.cuts), leave=False, disable=None)
    with bar:
        for window in windows(engine, [segmentation], "align"):
            for index, log_probs in sorted(engine.posteriors([clip.recording for clip in window])):
                cut, own = window[index].cut, relative_to_best(log_probs)
                own[:, 0] = np.maximum(own[:, 0], own[:, blanks].max(axis=1) - _TIE)
                best = np.full((len(own), 1), -_TIE, np.float32)
                ratios.append(np.hstack([own[:, columns], best]))
                steps = np.linspace(cut.first, cut.last, len(own) + 1)
                edges.append(np.stack([steps[:-1], steps[1:]], axis=1))
            bar.update(len(window))
    times = np.concatenate(edges)
    bounds = np.ravel(segmentation.speech)
    is_silent = np.searchsorted(bounds, times.mean(axis=1)) % 2 == 0
    skipped = np.r_[0, times[1:, 0] - times[:-1, 1]][: len(times)].clip(0, _LONGEST_GAP)
    silence = is_silent * (times[:, 1] - times[:, 0]) + skipped
    return _Frames(np.concatenate(ratios), times, _SILENCE_COST * silence)


def _aligned(
    number: int, text: str, tokens: Sequence[str], ids: Sequence[int], frames: _Frames
) -> _Spiked | None:
    """The score is the geometric mean, per token, of the path's ratio to CTC's own best path."""
    spans = force_align(frames.log_ratios, ids)
    assert spans is not None  # the search has found a path
    labels = np.zeros(len(frames.times), np.intp)
    for token, (start, end) in zip(ids, spans.tolist(), strict=True):
        labels[start:end] = token
    score = math.exp(frames.log_ratios[np.arange(len(labels)), labels].sum() / len(ids))
    times = np.stack([frames.times[spans[:, 0], 0], frames.times[spans[:, 1] - 1, 1]], axis=1)
    if not (timed := timed_words(tokens, times, text)):
        return None
    line = AlignedLine(number, text, score=round(score, 4))
    return _Spiked(line, float(times[0, 0]), float(times[-1, 1]), timed)


def _to_speech(lines: Sequence[_Spiked], segmentation: Segmentation) -> Iterator[AlignedLine]:
    """CTC's spikes lie within their sounds or beside them, so move each edge to the speech's."""
    starts, ends = ([own[side] for own in segmentation.speech] for side in (0, 1))
    before, limits = 0.0, [*(own.start for own in lines[1:]), segmentation.seconds]
    for line, limit in zip(lines, limits, strict=False):
        onset = starts[min(bisect.bisect(ends, line.start), len(ends) - 1)]
        decay = ends[max(bisect.bisect(starts, line.end) - 1, 0)]
        start, end = max(onset, line.start - _ONSET, before), min(decay, line.end + _DECAY, limit)
        start, before = (start, end) if start < end else (line.start, line.end)
        yield _within(line, round(start, 3), round(before, 3))


def _within(spiked: _Spiked, start: float, end: float) -> AlignedLine:
    def filling(parts: Sequence[Word], first: float, last: float) -> tuple[Word, ...]:
        parts = [replace(parts[0], start=first), *parts[1:]]
        return fitted([*parts[:-1], replace(parts[-1], end=last)], first, last)

    words = filling([word for word, _ in spiked.words], start, end)
    pairs = zip(words, spiked.words, strict=True)
    characters = [own for word, (_, parts) in pairs for own in filling(parts, word.start, word.end)]
    return replace(spiked.line, start=start, end=end, words=words, characters=(*characters,))
