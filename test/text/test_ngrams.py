"""The n-gram language model, its ARPA file, and searching with it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import toy
from espst import InputError
from espst.decoding.ngram_scorer import NgramScorer
from espst.search.beam import beam_search
from espst.search.options import LengthRatios, SearchOptions
from espst.text import kneser_ney
from espst.text.dictionary import Dictionary
from espst.text.ngram_lm import START, NgramLm

DICTIONARY = Dictionary.from_units(["<space>", "a", "b", "\u00a0"])
SENTENCES = st.lists(st.lists(st.integers(2, 5), max_size=8), min_size=1, max_size=12)
ARPA = """\
\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99 <s> -0.5
-0.3 a -0.2
-0.6\tb
-1 </s>

\\2-grams:
-0.1 <s> b
-0.4 a a

\\end\\
"""


def log_prob(model, tokens):
    context, total = START, 0.0
    for token in [*tokens, DICTIONARY.end]:
        total, context = total + model.log_probs(context)[token], model.after(context, token)
    return total


@given(SENTENCES, st.integers(1, 5), st.lists(st.integers(1, 5), max_size=5), st.integers(1, 5))
def test_every_context_gives_a_distribution(sentences, order, history, longest_single):
    model, context = kneser_ney.estimate(sentences, len(DICTIONARY), order, longest_single), START
    for token in history:
        context = model.after(context, token)
    assert np.exp(model.log_probs(context)[1:]).sum() == pytest.approx(1, abs=1e-4)


def test_a_token_that_follows_only_one_other_is_unlikely_elsewhere():
    model = kneser_ney.estimate([[2, 3]] * 9 + [[2, 4], [3, 4], [5, 4]], len(DICTIONARY), 2, 2)
    assert model.log_probs("")[4] > model.log_probs("")[3]
    assert model.log_probs(chr(2))[3] > model.log_probs(chr(2))[4]


def test_a_phrase_that_was_said_once_is_not_stored(espst, tmp_path):
    (tmp_path / "text").write_text("1 abbaab b\n2 abbaab aaa\n")
    DICTIONARY.write(tmp_path / "dict")
    espst("make_ngram_lm", tmp_path / "dict", tmp_path / "lm", tmp_path / "text")
    stored = (tmp_path / "lm").read_text("utf-8")
    assert ("a b b a a b" in stored, "a b <space> a a a" in stored) == (True, False)


def test_its_file_gives_the_same_scores(tmp_path):
    model = kneser_ney.estimate([[3, 4, 2, 5, 3], [4, 4, 3], [5]], len(DICTIONARY), 4, 4)
    model.write(tmp_path / "lm.arpa", DICTIONARY)
    again = NgramLm.read(tmp_path / "lm.arpa", DICTIONARY)
    for tokens in ([3, 4, 2, 5, 3], [5, 5, 1, 4], []):
        assert log_prob(again, tokens) == pytest.approx(log_prob(model, tokens), abs=2e-3)


def test_another_tool_s_file_backs_off_as_the_format_says(tmp_path):
    (tmp_path / "lm").write_text(ARPA, newline="\r\n")
    model = NgramLm.read(tmp_path / "lm", DICTIONARY)
    expected = (-0.5 - 0.3) - 0.4 + (-0.2 - 0.6) - 1
    assert log_prob(model, DICTIONARY.encode("aab")) == pytest.approx(expected * math.log(10))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ARPA[:-8], "cut short"),
        (ARPA.replace("-0.4 a a", "-0.4 a"), "lm:13: is not a number and 2 tokens"),
        (ARPA.replace(" a", " cat").replace("\tb", "\tdog"), "not among the model's tokens"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, expected):
    (tmp_path / "lm").write_text(text)
    with pytest.raises(InputError, match=expected):
        NgramLm.read(tmp_path / "lm", DICTIONARY)


def test_the_search_scores_each_hypothesis_by_its_own_history():
    model = kneser_ney.estimate([[3, 4, 2, 5, 3], [4, 4, 3], [5, 2]], len(DICTIONARY), 4, 4)
    options = SearchOptions(beam_size=4, nbest=4, lengths=LengthRatios(maxlenratio=1))
    nbests = beam_search(NgramScorer(model), torch.tensor([9, 20]), DICTIONARY.end, options)
    assert len(nbests[1]) == 4
    for own in (own for nbest in nbests for own in nbest if not own.truncated):
        assert own.score == pytest.approx(log_prob(model, own.tokens[:-1]), abs=1e-4)


def test_a_joined_model_translates_the_transcript_that_the_language_model_prefers(
    train, espst, corpus, tmp_path
):
    joined = "--upper-layers 1 --upper-input tokens --ctc-compression true --mtlalpha 1"
    model = train(*joined.split(), "--epochs", 1).folder / "model.loss.best"
    (tmp_path / "text").write_text("1 d c\n")
    espst("make_ngram_lm", corpus.folder / "dict.txt", tmp_path / "lm", tmp_path / "text")
    files = ["--model", model, "--trans-json", corpus.json, "--result-label", tmp_path / "r"]
    lm = ["--src-ngram-model", tmp_path / "lm", "--src-ngram-weight", 1000]
    espst("st_trans.py", *files, *lm, "--transcripts", "--maxlenratio", -3)
    results = toy.read_json(tmp_path / "r")["utts"].values()
    assert {own["rec_transcript"] for own in results} == {"d c"}
    assert len({round(own["output"][0]["score"], 3) for own in results}) == 1


def test_only_a_joined_model_takes_one_for_its_transcript(refused, trained, corpus, tmp_path):
    files = [
        "--model",
        trained / "model.acc.best",
        "--trans-json",
        corpus.json,
        "--result-label",
        tmp_path / "r",
    ]
    assert "upper-input tokens" in refused("st_trans.py", *files, "--src-ngram-model", corpus.json)
