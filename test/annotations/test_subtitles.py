"""Subtitles' cues."""

import re

import pytest
import srt
from hypothesis import given
from hypothesis import strategies as st

from espst import Result, Segment, Word
from espst.annotations.subtitles import cues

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
    assert list(map(len, cue.text.split("\n"))) == [15, 15]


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


def lines_of(text):
    return [line for cue in cues([Segment(0, 5, text, 1)], 5) for line in cue.text.split("\n")]


@pytest.mark.parametrize(
    "words",
    [
        ["ภาษา", "ไทย", "เป็น", "ภาษา", "ที่", "สวยงาม"],
        ["ភាសា", "និង", "ប្រទេស"],
        ["한국어 ", "문장을 ", "번역합니다 "],
        ["peut-être ", "M.\u00a0Dupont ", "quoi ? "],
    ],
    ids=["Thai", "Khmer", "Korean", "French"],
)
def test_no_word_is_cut(words):
    for count in range(2, 9):
        lines = lines_of(text := "".join(words * count).strip())
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
        assert all(re.fullmatch(f"({'|'.join(map(re.escape, words))})+ ?", f"{x} ") for x in lines)


@pytest.mark.parametrize("mark", "\uff0c\u3002\u300d\uff1f")
def test_no_line_starts_with_closing_punctuation(mark):
    for count in range(15, 45):
        lines = lines_of("語" * count + mark + "語" * 12)
        assert [line for line in lines if line[0] == mark or len(line) > 21] == []
