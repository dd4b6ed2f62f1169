"""Cues, and the times of words."""

import itertools

import numpy as np
import pytest
import srt
from hypothesis import given
from hypothesis import strategies as st

from espst import Result, Segment, Word
from espst.audio.activity import FRAME
from espst.audio.segmentation import LONGEST, Lengths, find_spans
from espst.pipeline.subtitles import cues
from espst.pipeline.word_times import force_align, timed_words

TEXTS = st.lists(st.text("abé-", min_size=1, max_size=50), min_size=1, max_size=40).map(" ".join)


@given(st.lists(st.tuples(TEXTS, st.floats(0.1, 28), st.floats(0, 3)), min_size=1, max_size=4))
def test_cues_are_readable_and_keep_the_text_in_its_time(said):
    segments, now = [], 0
    for text, seconds, pause in said:
        segments.append(Segment(now, now + seconds, text, 1))
        now += seconds + pause
    found = cues(segments, now)
    assert "".join("".join(c.text.split()) for c in found) == "".join(
        "".join(segment.text.split()) for segment in segments
    )
    for cue, following in zip(found, [*(cue.start for cue in found[1:]), now], strict=True):
        assert cue.start < cue.end <= following + 1e-9
        assert any(segment.start <= cue.start < segment.end for segment in segments)
        assert len(lines := cue.text.split("\n")) <= 2
        assert max(map(len, lines)) <= 42


def test_wide_characters_take_two_columns():
    (cue,) = cues([Segment(0, 5, "語" * 30, 1)], 5)
    assert list(map(len, cue.text.split("\n"))) == [21, 9]


def test_a_cue_waits_for_its_words():
    words = (Word(0, 1, "first"), Word(10, 11, "later"))
    found = cues([Segment(0, 11, " ".join(["word"] * 24), 1, "first later", words)], 11)
    assert [round(cue.start) for cue in found] == [0, 10]


def test_markup_stays_text():
    text = "<b>a</b> --> {\\an8} &amp;"
    result = Result(None, 4000, (Segment(3661.5, 3663, text, 1),))
    (cue,) = srt.parse(result.srt())
    assert cue.content.replace("\u2060", "") == text
    assert not any(markup in cue.content for markup in ("<b", "</", "-->", "{\\"))
    assert result.vtt() == (
        "WEBVTT\n\n01:01:01.500 --> 01:01:03.000\n&lt;b&gt;a&lt;/b&gt; --&gt; {\\an8} &amp;amp;\n\n"
    )


@given(st.lists(st.integers(1, 2), min_size=1, max_size=3), st.integers(1, 5), st.integers(0, 99))
def test_the_alignment_is_the_likeliest_path(tokens, frames, seed):
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(3), frames))
    paths = itertools.product(range(3), repeat=frames)
    spelling = [p for p in paths if [token for token, _ in itertools.groupby(p) if token] == tokens]
    if (spans := force_align(log_probs, tokens)) is None:
        assert not spelling
        return
    path = np.zeros(frames, int)
    for token, (start, end) in zip(tokens, spans, strict=True):
        path[start:end] = token
    assert tuple(path) == max(spelling, key=lambda own: log_probs[range(frames), own].sum())


def test_words_follow_the_detokenised_text():
    tokens = ["▁l", "&apos;", "▁eau", "▁,", "▁ou", "i"]
    times = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [6, 7], [7, 8]], float)
    assert timed_words(tokens, times, "l'eau, oui") == (Word(0, 4.3, "l'eau,"), Word(6, 8.3, "oui"))


def power_of(*parts):
    """Alternate speech and pauses of these lengths in seconds."""
    counts = [round(seconds / FRAME) for seconds in parts]
    syllables = (1e-2 * (1.05 + np.sin(np.arange(count) / 2)) for count in counts)
    return np.concatenate([np.full(len(s), 1e-7) if i % 2 else s for i, s in enumerate(syllables)])


def test_speech_without_a_pause_is_cut_all_the_same():
    spans = find_spans(power_of(0, 1, 200, 1), Lengths(typical=20))
    assert max(span.last - span.first for span in spans) * FRAME <= LONGEST
    assert sum(span.end - span.start for span in spans) * FRAME == pytest.approx(200, abs=0.2)


@pytest.mark.parametrize(("typical", "count"), [(2, 6), (5, 3)])
def test_the_pieces_are_like_the_model_s_training_data(typical, count):
    power = power_of(0, 1, *[2, 0.3, 2, 0.8] * 3)
    assert len(find_spans(power, Lengths(typical, 0.25))) == count
