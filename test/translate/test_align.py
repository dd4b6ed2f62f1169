"""`espst align`: a transcript's lines in a long recording."""

import json
import tracemalloc

import numpy as np
import pytest

import espst
import tones
from annotation_files import values
from espst.search.forced_alignment import locate_lines, relative_to_best
from tones import PACK, talk

SPOKEN = ["abcd", "dbadc", "cadbc", "bdab", "dcbad", "acbdb"]


@pytest.fixture(scope="module")
def model():
    return espst.load(PACK)


def test_lines_words_and_characters_lie_on_their_sounds(model):
    samples, times = talk(SPOKEN)
    lines = model.align(samples, [" ".join(own).capitalize() + "." for own in SPOKEN]).lines
    np.testing.assert_allclose([(own.start, own.end) for own in lines], times, atol=0.1)
    assert min(own.score for own in lines) > 0.8
    assert [own.text for own in lines[0].words] == ["A", "b", "c", "d."]
    starts = times[1][0] + tones.TONE * np.arange(5)
    np.testing.assert_allclose([own.start for own in lines[1].characters], starts, atol=tones.TONE)


def test_speech_with_no_line_and_lines_with_no_speech(model, caplog):
    samples, times = talk(SPOKEN)
    written = [SPOKEN[0], "cdcdcdcdcd", *SPOKEN[1:3], "", "123", *SPOKEN[4:]]
    lines = {own.line: own for own in model.align(samples, list(map(" ".join, written))).lines}
    found = [(lines[number].start, lines[number].end) for number in (1, 3, 4, 7, 8)]
    np.testing.assert_allclose(found, [*times[:3], *times[4:]], atol=0.1)
    assert [(lines[n].start, lines[n].score) for n in (2, 6)] == [(None, 0)] * 2
    assert "2 lines were not found in the speech: 2, 6" in caplog.text


def test_the_command_loses_no_line(espst, tmp_path):
    sound = tones.write(tmp_path / "a.wav", talk(SPOKEN[:2])[0])
    (text := tmp_path / "a.txt").write_text("a b c d\r\n<z>\r\nd b a d c\r\n", "utf-16")
    for name in ("a.eaf", "a.json"):
        espst("align", "--model", PACK, sound, text, "--output", tmp_path / name)
    tiers = values(tmp_path / "a.eaf")
    assert (tiers["transcript"], tiers["unaligned"]) == (["a b c d", "d b a d c"], ["<z>"])
    assert tiers["words"] == tiers["characters"] == [*"abcddbadc"]
    (result,) = json.loads((tmp_path / "a.json").read_bytes())
    assert [own["start"] is None for own in result["lines"]] == [False, True, False]


def test_a_text_with_no_sentences_is_refused(refused, tmp_path):
    words = "align", "--model", PACK, tones.write(tmp_path / "a.wav", tones.say("ab"))
    for content, message in (("a " * 3000, "a.txt:1: has over 5,000"), ("xyz", "no letter")):
        (tmp_path / "a.txt").write_text(content)
        assert message in refused(*words, tmp_path / "a.txt")


def peak_of_locating(count):
    lines = np.random.default_rng(0).integers(1, 30, (count, 12))
    path = np.pad(np.stack([lines, 0 * lines], axis=2).reshape(count, -1), ((0, 0), (0, 4))).ravel()
    ratios, tokens = relative_to_best(10 * np.eye(30)[path]), lines.tolist()
    tracemalloc.start()
    found = locate_lines(ratios, np.zeros(len(path)), tokens)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == {n: (28 * n, 28 * n + 23) for n in range(count)}
    return peak


def test_memory_grows_with_the_length_and_not_with_its_square():
    assert peak_of_locating(200) < 8 * peak_of_locating(50)  # and not 16 times
