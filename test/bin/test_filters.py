"""The small commands that recipes pipe text and tables through."""

import io
import json
import sys

import pytest

from espst.kaldi.tables import read_table, write_table


@pytest.fixture
def pipe(espst, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids").write_text("a 1\nc 3\n")
    (tmp_path / "symbols").write_text("&apos;\n")

    def run(command, text):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return espst(*command.split())

    return run


@pytest.mark.parametrize(
    ("command", "text", "expected"),
    [
        ("filter_scp.pl ids", "c x  y\nb z\na\n", "c x  y\na\n"),
        ("filter_scp.pl --exclude -f 2 ids", "x a\ny b\n", "y b\n"),
        ("utt2spk_to_spk2utt.pl", "a s\nb t\nc s\n", "s a c\nt b\n"),
        ("spk2utt_to_utt2spk.pl", "s a c\nt b\n", "a s\nc s\nb t\n"),
        ("apply_map.pl -f 2- ids", "a a c\n", "a 1 3\n"),
        ("filt.py -v symbols", "l &apos; eau\n", "l eau\n"),
        ("text2token.py -s 1 -n 1 -l symbols", "u1 l&apos; é\n", "u1 l &apos; <space> é\n"),
        ("text2token.py -n 2", "abc\n", " ab c\n"),
        ("normalize-punctuation.perl -l de -l fr", "«a» ( b )\r\n\nc", '"a" (b)\n\nc\n'),
        ("tokenizer.perl -l fr -q", "L'eau, non?\n", "L&apos; eau , non ?\n"),
        ("detokenizer.perl -l fr", "L&apos; eau , oui .\n", "L'eau, oui.\n"),
        ("lowercase.perl", "ÉTÉ\n", "été\n"),
        ("remove_punctuation.pl", "it's, well.\n", "it's well\n"),
    ],
)
def test_a_filter(pipe, command, text, expected):
    assert pipe(command, text) == expected


def test_pieces_go_there_and_back(pipe, espst, tmp_path):
    text = "the cat sat\nthe hat\n"
    (tmp_path / "text").write_text(text)
    espst("spm_train", "--input=text", "--model_prefix=m", "--vocab_size=14", "--model_type=bpe")
    for kind in ("piece", "id"):
        encoded = pipe(f"spm_encode --model=m.model --output_format={kind}", text)
        assert encoded != text
        assert pipe(f"spm_decode --model=m.model --input_format={kind}", encoded) == text


def test_get_yaml(espst, refused, tmp_path):
    (tmp_path / "c.yaml").write_text("eps: 1e-6\nsets: {dev.fr: [a, b]}\n")
    assert espst("get_yaml.py", tmp_path / "c.yaml", "eps") == "1e-6\n"
    assert espst("get_yaml.py", tmp_path / "c.yaml", "sets.dev.fr.1") == "b\n"
    assert "has no key lr" in refused("get_yaml.py", tmp_path / "c.yaml", "lr")


def test_joining_json(espst, refused, corpus):
    joined = json.loads(espst("concat_json_multiref.py", corpus.json, corpus.json))["utts"]
    assert len(joined) == 40
    assert joined["utt03"] == joined["utt03.1"]
    assert "repeats utt00" in refused("concatjson.py", corpus.json, corpus.json)


def test_further_references_count_and_results_become_tables(espst, tmp_path):
    def write(name, **output):
        (tmp_path / name).write_text(json.dumps({"utts": {"u": {"output": [output]}}}))

    write("data.1.json", text="w x y z", token="▁w ▁x ▁y ▁z", rec_token="▁a ▁b ▁c ▁d <eos>")
    assert " = 0.00 " in espst("score_bleu.sh", tmp_path, "en")
    write("data_ref1.json", text="a b c d")
    line = espst("score_bleu.sh", tmp_path, "en").splitlines()[0]
    assert "nrefs:2" in line
    assert " = 100.00 " in line
    espst("json2text.py", tmp_path / "data.json", "dict", tmp_path / "ref", tmp_path / "hyp")
    assert read_table(tmp_path / "hyp") == {"u": "▁a ▁b ▁c ▁d"}


def test_combining_keeps_what_every_directory_has(espst, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, key, text in [("one", "a", "x"), ("two", "b", "y"), ("clash", "a", "z")]:
        for table, value in {"utt2spk": "s", "wav.scp": f"{key}.wav", "text": text}.items():
            write_table(tmp_path / name / table, {key: value})
    write_table(tmp_path / "one/text.fr", {"a": "x"})
    assert "two has no text.fr" in espst("combine_data.sh", "all", "one", "two")
    assert read_table(tmp_path / "all/spk2utt") == {"s": "a b"}
    assert "clash/text: a is also in" in refused("combine_data.sh", "all", "one", "clash")
