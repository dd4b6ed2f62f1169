"""Whisper hears neighbouring segments together, and each gets its own words back."""

import numpy as np
import pytest

from espst.audio.recordings import Recording
from espst.decoding.batch import Decoded
from espst.pretrained.whisper import Alignment
from espst.search.hypotheses import Hypothesis
from espst.translate.chunks import divided, merged
from espst.translate.clips import Clip, Cut

RATE, MARGIN = 100, 0.2
WORD, STOP, END = range(3)
WORD_STARTS = [True, False, True]


def clip(start, end, **more):
    """Its samples all equal its start."""
    cut = Cut(start - MARGIN, start, end, end + MARGIN, **more)
    return Clip(Recording(np.full(round(RATE * (cut.last - cut.first)), start), RATE), cut, 7)


def decoded(*timed, truncated=False):
    """Each token is given with its end in the recording, and starts where the last one ended."""
    tokens, ends = zip(*timed, strict=True)
    times = np.c_[[1, *ends[:-1]], ends] - (1 - MARGIN)
    alignment = Alignment(times, 0.1, -np.arange(len(tokens)))
    return Decoded([[Hypothesis([*tokens, END], -99, truncated)]], alignment=alignment)


@pytest.fixture
def chunk():
    (own,) = merged([clip(1, 3), clip(4, 8)])
    return own


def test_a_chunk_keeps_the_times_of_its_parts(chunk):
    assert (chunk.cut, chunk.language) == (Cut(0.8, 1, 8, 8.2), 7)
    assert chunk.recording.samples.tolist() == [1] * 240 + [0] * 60 + [4] * 440


@pytest.mark.parametrize(
    ("clips", "sizes"),
    [
        ([], []),
        ([clip(1, 10), clip(11, 20), clip(21, 30), clip(31, 40)], [2, 2]),
        ([clip(1, 2), clip(4.5, 5), clip(6, 7)], [0, 2]),
        ([clip(1, 2), clip(3, 4, maybe_noise=True), clip(5, 6)], [0, 0, 0]),
        ([clip(1, 2, given=0), clip(3, 4, given=1)], [0, 0]),
    ],
    ids=["nothing", "too long", "a long pause", "noise", "the user's own"],
)
def test_what_stays_apart(clips, sizes):
    assert [len(own.parts) for own in merged(clips)] == sizes


def test_each_part_has_its_own_words_times_and_score(chunk):
    found = decoded((WORD, 2), (WORD, 2.9), (STOP, 3.95), (WORD, 6), (WORD, 8))
    first, second = divided(found, chunk, WORD_STARTS)
    assert first.nbests == [[Hypothesis([WORD, WORD, STOP], -3)]]
    assert second.nbests == [[Hypothesis([WORD, WORD], -7)]]
    assert second.alignment.times[1] == pytest.approx([2.2, 4.2])


def test_a_word_that_is_timed_across_the_pause_comes_after_it(chunk):
    found = decoded((WORD, 2.8), (WORD, 4.1), (WORD, 6), (WORD, 8))
    assert [len(own.nbests[0][0].tokens) for own in divided(found, chunk, WORD_STARTS)] == [1, 3]


@pytest.mark.parametrize(
    "found",
    [
        decoded((WORD, 2), (WORD, 3), (STOP, 4)),
        decoded((WORD, 2), (WORD, 3), (STOP, 4), (WORD, 4.5)),
        decoded((WORD, 2), (WORD, 7), (WORD, 8)),
        decoded((WORD, 3.9), (WORD, 6), (WORD, 8)),
        decoded((WORD, 2), (WORD, 3), (WORD, 6), (WORD, 8), truncated=True),
        Decoded([[]]),
    ],
    ids=["stops at the pause", "stops early", "skips", "starts late", "truncated", "no text"],
)
def test_a_text_that_leaves_speech_out_is_not_divided(chunk, found):
    assert divided(found, chunk, WORD_STARTS) is None
