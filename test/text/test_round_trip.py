"""Tokenised text comes back as it was, and the Moses-named commands stay Moses's."""

# ruff: noqa: RUF001

import hashlib
import subprocess
import sys

import pytest
import sacremoses

from espst.kaldi.tables import read_table, write_table
from espst.text import moses, moses_scripts
from toy import CHECKOUT

TEXTS = [
    ("fa", "من می\u200cخواهم «کتاب\u200cها» را بخوانم، چرا؟"),
    ("ca", "L'Anna té una col·lecció d’il·lustracions."),
    ("cy", "Mae'r plant a'u tad yn mynd i’r ysgol, 'na fe."),
    ("tr", "İstanbul'da Ayşe’yi ve 2020'de Ali'yi gördüm."),
    ("yo", "Ọ̀rẹ́ mi fẹ́ràn ẹ̀kọ́ púpọ̀."),
    ("th", "ฉันไม่รู้ว่าน้ำอยู่ที่ไหน ขอบคุณค่ะ"),
    ("hi", "मैं हिंदी पढ़ता हूँ। क्\u200dष"),
    ("he", "צה״ל וג׳ירפה בבית־ספר."),
    ("am", "ሰላም፣ እንዴት ነህ።"),
    ("bo", "བཀྲ་ཤིས་བདེ་ལེགས།"),
    ("zh-CN", "你好，世界。他说：“好！”"),
    ("ko-KR", "나는 학교에 간다."),
    ("uk", "П'ять м’ячів — це все…"),
    ("fi", "EU:n vaa'an hinta on 5 € kello 10:30."),
    ("cs", "Mám 5 jablek a 6."),
    ("fr", "L’été, qu'il dit ? Oui! C'est « ça »."),
    ("it", "Un po' di quell'acqua."),
    ("af", "Dit is 'n hond en 'n kat."),
    ("nmn", "ǂHoan ǃXóõ (ǂa)."),
    ("de", "Wie geht's bei 50 km/h & <Regen>?"),
    ("en", "The 5\" nail isn't the dogs' toy, rock 'n' roll."),
]


@pytest.mark.parametrize(("language", "text"), TEXTS)
def test_a_recipe_gets_its_text_back(espst, tmp_path, language, text):
    write_table(tmp_path / "text", {"u": text})
    espst("tokenize_text", "--lang", language, tmp_path / "text", tmp_path / "out")
    assert moses.detokenise(read_table(tmp_path / "out")["u"], language) == text


@pytest.mark.parametrize(
    ("language", "text"),
    [("mn", "ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ."), ("fr", "Oui\u202f? 10\u00a0000."), ("en", "10\u00a0000 m")],
)
def test_spaces_that_do_not_break_come_back(language, text):
    assert moses.detokenise(moses.tokenise(text, language), language) == text


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ca", "Col·lecció, sí.", "col·lecció sí"),
        ("tr", "Işık İzmir’de!", "ışık izmir’de"),
        ("en", "The dogs’ bowl.", "the dogs &apos; bowl"),
    ],
)
def test_spelling_is_not_punctuation(language, text, expected):
    assert moses.tokenise(text, language, "lc.rm") == expected


def test_the_demo_is_tokenised_as_stored_recipes_have_it():
    digest = hashlib.sha256()
    for row in (CHECKOUT / "egs/demo/st1/corpus/test.tsv").read_text("utf-8").splitlines()[1:]:
        for language, text in zip(("en", "de"), row.split("\t")[5:], strict=True):
            digest.update("|".join(moses.tokenise(text, language, c) for c in moses.CASES).encode())
    assert digest.hexdigest()[:16] == "a42ebf0bba27ccaf"


@pytest.mark.parametrize("language", ["en", "fr", "zh"])
def test_the_quickly_loaded_tokeniser_is_sacremoses(language):
    lines = [text for _, text in TEXTS]
    whole = sacremoses.MosesTokenizer(language)
    tokenised = [whole.tokenize(line, return_str=True) for line in lines]
    assert moses_scripts.split_words(lines, language) == tokenised
    joined = [sacremoses.MosesDetokenizer(language).detokenize(t.split()) for t in tokenised]
    assert moses_scripts.join_words(tokenised, language) == joined


PROGRAM = """
import sys
before = set(sys.modules)
from espst.bin.main import main
main()
slow = {"argparse", "dataclasses", "joblib", "logging", "regex", "sacremoses"}
sys.exit(sorted(slow & (sys.modules.keys() - before)) or 0)
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("normalize-punctuation.perl", "L'eau (été)\n"),
        ("tokenizer.perl", "L&apos; eau ( été )\n"),
        ("detokenizer.perl", "L'eau (été)\n"),
    ],
)
def test_a_filter_starts_without_anything_slow(name, expected):
    command = [sys.executable, "-c", PROGRAM, name, "-l", "fr", "-q"]
    result = subprocess.run(command, input="L'eau ( été )\r\n".encode(), capture_output=True)
    assert (result.stderr, result.stdout.decode()) == (b"", expected)


def test_a_quick_filter_still_refuses_another_encoding():
    result = subprocess.run(["espst", "lowercase.perl"], input=b"\xe9t\xe9\n", capture_output=True)
    assert b"standard input:1: not valid UTF-8" in result.stderr
