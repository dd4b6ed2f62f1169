import pytest

from espst import InputError
from espst.scoring.error_rates import CHARACTERS, WORDS, error_rate, letters
from espst.text import moses
from espst.text.dictionary import Dictionary, join_tokens
from espst.text.normalise import normalise
from espst.text.tokenisers import character_tokeniser, piece_tokeniser, train_pieces
from toy import read_json

TEXTS = ["l&apos; été … est là", "ngá ε ω ﬁn", "le thé est là"]


def test_text_that_looks_the_same_is_the_same():
    assert normalise(" e\u0301te\u200b\u0301\tla\u2028\u0085mer\u00a0") == "été la mer"


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("tc", "He said : &quot; It &apos;s fine . &quot;"),
        ("lc", "he said : &quot; it &apos;s fine . &quot;"),
        ("lc.rm", "he said it &apos;s fine"),
    ],
)
def test_casings(case, expected):
    assert moses.tokenise('He said: "It\'s fine."', "en", case) == expected


@pytest.mark.parametrize("kind", ["char", "bpe", "unigram"])
def test_tokens_join_back_into_the_text_and_keep_escapes_whole(kind):
    if kind == "char":
        tokenise = character_tokeniser(["&apos;"])
    else:
        tokenise = piece_tokeniser(train_pieces(TEXTS, kind, 40, ["&apos;"]), "model")
    assert [join_tokens(tokenise(text)) for text in TEXTS] == TEXTS
    assert "&apos;" in tokenise(TEXTS[0])


def test_too_few_pieces_are_refused():
    with pytest.raises(InputError, match="raise --nbpe"):
        train_pieces(TEXTS, "bpe", 5, [])


def test_dictionary_ids(tmp_path):
    Dictionary.from_units(["b", "▁a", "B", "b"]).write(tmp_path / "dict")
    assert (tmp_path / "dict").read_text(encoding="utf-8") == "<unk> 1\nB 2\nb 3\n▁a 4\n"
    dictionary = Dictionary.read(tmp_path / "dict")
    assert (len(dictionary), dictionary.end) == (6, 5)
    assert dictionary.encode(["▁a", "z"]) == [4, 1]
    assert dictionary.text([4, 3, 0, 4, 5, 5]) == "ab a"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "no token has the id 1"),
        ("<unk> 1\na 3", "no token has the id 2"),
        ("<unk> 1\na", "dict:2: expected `token id`"),
        ("<unk> 1\na 2\na 3", "dict:3: .* is repeated"),
    ],
)
def test_bad_dictionaries(tmp_path, text, expected):
    (tmp_path / "dict").write_text(text)
    with pytest.raises(InputError, match=expected):
        Dictionary.read(tmp_path / "dict")


def test_error_rates_pool_the_corpus():
    assert error_rate(["a b c", "d e f g h i x"], ["a b c", "d e f g h i j"], WORDS) == 0.1
    assert error_rate(["ab c", "", "x"], ["a bc", "d", ""], CHARACTERS) == 3 / 5
    assert error_rate(["ab c", "l&apos;o"], ["a bc", "lo"], letters) == 1 / 5


@pytest.mark.parametrize(
    "text", ["Oui\u202f! 1\u00a0000", "ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ", "ខ្ញុំ\u200bទៅ\u200bផ្សារ"]
)
@pytest.mark.parametrize("units", ["char", "bpe"])
def test_spaces_that_are_spelling_reach_the_model_and_come_back(espst, tmp_path, text, units):
    (tmp_path / "text").write_text(f"u {text}\u00a0\n", "utf-8")
    (tmp_path / "utt2spk").write_text("u ann\n")
    pieces = ["--bpemodel", tmp_path / "m"] * (units == "bpe")
    espst("make_dict", tmp_path / "text", "--out", tmp_path / "d", "--bpemode", units, *pieces)
    files = ["--dict", tmp_path / "d", tmp_path, tmp_path / "j"]
    files += ["--text", tmp_path / "text", "--src-text", tmp_path / "text"]
    espst("make_json", "--task", "mt", *pieces, *files)
    output, _ = read_json(tmp_path / "j")["utts"]["u"]["output"]
    assert output["text"] == Dictionary.read(tmp_path / "d").text(
        map(int, output["tokenid"].split())
    )
    assert output["text"] == text
    assert "0.0% unknown" in espst("check", tmp_path / "j", "--dict", tmp_path / "d")
