"""SRT and VTT files as people and other tools write them, read as a corpus is."""

import pytest

import tones
from corpora import read_whole, rows_of
from espst.base.errors import InputError


@pytest.fixture
def read(tmp_path):
    tones.write(tmp_path / "a.wav", tones.hiss(1))

    def entries(*cues):
        blocks = (f"{n}\n{times}\n{text}\n\n" for n, (times, text) in enumerate(cues, 1))
        (tmp_path / "a.srt").write_text("".join(blocks), encoding="utf-8")
        return read_whole(tmp_path).entries

    return entries


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("0:00:00.5", 0.5),
        ("00:01,500", 1.5),
        ("01:02.25", 62.25),
        ("00:00:01,05", 1.05),
        ("00:00:01.500000", 1.5),
        ("00:00:01,1000", 2),
        ("01:02:03", 3723),
        ("1:02", 62),
        ("00:00:01:500", 1.5),
        ("00.00.01.500", 1.5),
        ("00\uff1a00\uff1a01\uff0c500", 1.5),
    ],
)
def test_times(read, time, seconds):
    (entry,) = read((f"00:00:00,000 --> {time} X1:40 X2:600", "Oui."))
    assert (entry.start, entry.end) == (0, seconds)


@pytest.mark.parametrize("time", ["00:00:01:12", "00:01:500", "1,5"])
def test_a_time_that_has_two_readings_is_refused(read, time):
    with pytest.raises(InputError, match=r"a\.srt:2: this is not a cue"):
        read((f"00:00:00,000 --> {time}", "Oui."))


def test_a_cue_of_no_length_is_left_out_and_named(read, caplog):
    entries = read(("00:01,000 --> 00:01,000", "Non."), ("00:01,000 --> 00:02,000", "Oui."))
    assert [entry.translation for entry in entries] == ["Oui."]
    assert "cues of no length are left out" in caplog.text
    assert "a.srt:2" in caplog.text


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("Tom &amp; l&#39;&eacute;t&eacute;", "Tom & l'été"),
        ('<span style="color: red">un</span> <c.yellow>deux</c>', "un deux"),
        ("un<br>deux<BR />trois\\Nquatre\\hcinq", "un deux trois quatre cinq"),
        ("{\\an8}<v Ana>{i}un{/i}<00:00:00.500> <ruby>語<rt>ご</rt></ruby>", "un 語"),
        ("R&nothing, 1 < 2 > 0 <rires> &lt;b&gt;", "R&nothing, 1 < 2 > 0 <rires> <b>"),
    ],
)
def test_markup_becomes_plain_text(read, written, plain):
    (entry,) = read(("00:00:00,000 --> 00:00:01,000", written))
    assert entry.translation.split() == plain.split()


def test_vtt_with_notes_names_and_voices(tmp_path):
    tones.write(tmp_path / "a.wav", tones.hiss(4))
    cues = "intro\n00:01.000 --> 00:02.000 line:0\n<v Ana>Oui,\nbien.\n\n00:02.5 --> 00:03.0\n12"
    (tmp_path / "a.vtt").write_text(f"WEBVTT - a\nKind: captions\n\nNOTE mine\nalone\n\n{cues}")
    assert rows_of(tmp_path) == [(1, 2, "Ana", "", "Oui, bien."), (2.5, 3, "", "", "12")]
