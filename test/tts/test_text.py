"""What a synthesiser is given to read, and where its speech goes."""

import string

import pytest
import soundfile

import toy
from espst.text.dictionary import SPACE, Dictionary
from espst.tts.text import TextFrontEnd

VOICE = toy.STORED / "voices/fastspeech.espst"


def read(text, language, letters=string.ascii_lowercase + "éß", most=200):
    dictionary = Dictionary.from_units([SPACE, *letters])
    pieces, unknown = TextFrontEnd(dictionary).tokenise(text, most, language)
    return "|".join(map(dictionary.text, pieces)), "".join(filter(str.isdecimal, unknown))


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        ("en", "I have 21 cats", "i have twenty one cats"),
        ("en-GB", "1,200 or -3.5", "one thousand two hundred or minus three point five"),
        ("en", "007 in 2-3 days", "zero zero seven in two three days"),
        ("fra", "3,5 et 2 000", "trois virgule cinq et deux mille"),
        ("de", "1.030", "eintausenddreißig"),
    ],
)
def test_numbers_are_spelt_out(language, text, spoken):
    assert read(text, language) == (spoken, "")


@pytest.mark.parametrize(
    ("language", "text"), [("en", "1st"), ("en", "1,1"), ("fr", "1.1"), ("mdw", "1"), (None, "1")]
)
def test_a_number_is_never_guessed_at(language, text):
    assert read(text, language)[1] == "1"


def test_a_voice_reads_numbers_as_it_can():
    assert read("314", "en", "efghinorstuvwxz") == ("three one four", "")
    assert read("314", "en", string.digits) == ("314", "")
    assert read("有21个", "zh-CN", "有二十一个") == ("有二十一个", "")


def test_a_long_text_is_cut_between_its_words():
    assert read(text := "ภาษาไทยสวยงาม", "th", sorted(set(text)), most=9)[0] == "ภาษาไทย|สวยงาม"


def test_speak_spells_in_the_language_of_its_pack(espst, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "such as --lang en" in refused("speak", "--model", VOICE, "2")
    assert "read 't', 'w', 'o'" in refused("speak", "--model", VOICE, "2", "--lang", "en")
    espst("pack", VOICE, "--src-lang", "vi", "-o", "vi.espst")  # in which 3 is "ba"
    for name, text in (("digit.wav", "3"), ("word.wav", "ba")):
        espst("speak", "--model", "vi.espst", text, "-o", name)
    assert (tmp_path / "digit.wav").read_bytes() == (tmp_path / "word.wav").read_bytes()


def test_an_earlier_output_is_kept(espst, tmp_path):
    (wav := tmp_path / "a.wav").write_text("mine")
    assert "a.previous.1.wav" in espst("speak", "--model", VOICE, "ab", "-o", wav)
    assert (tmp_path / "a.previous.1.wav").read_text() == "mine"
    assert soundfile.info(wav).frames
