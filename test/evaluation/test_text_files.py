"""`espst score`, against sacreBLEU's own command."""

import json
import random
import sys

import pytest

from running import sacrebleu_s_test

WORDS = ["the", "Cat", "sat", "on", "a", "mat", ",", "and", "l'été", "was", "«", "long", "»", "."]


def sentences(noise, seed=0):
    plain, noisy = random.Random(0), random.Random(seed)
    lines = (plain.choices(WORDS, k=plain.randint(5, 12)) for _ in range(30))
    return [
        " ".join(noisy.choice(WORDS) if noisy.random() < noise else w for w in own) for own in lines
    ]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def file(name, lines, end="\n", encoding="utf-8"):
        (tmp_path / name).write_bytes("".join(line + end for line in lines).encode(encoding))

    for name, noise, seed in (("ref", 0, 0), ("a", 0.3, 1), ("b", 0.25, 2)):
        file(name, sentences(noise, seed))
    return file


@pytest.fixture
def score(espst):
    def run(*words):
        printed = espst("score", *words, "--format", "json")
        return json.loads(printed[printed.index("{") :])

    return run


@pytest.mark.usefixtures("write")
def test_scores_intervals_tests_and_signatures_are_sacrebleu_s(score, espst):
    *theirs, signatures = sacrebleu_s_test("ref", "a", "b", "--chrf-word-order", "2")
    ours = score("ref", "a", "b")
    for own, expected in zip(ours["systems"], theirs, strict=True):
        for name, figures in zip(("BLEU", "chrF2++", "TER"), expected, strict=True):
            assert [*own[name].values()] == pytest.approx(figures, abs=1e-4)
    assert [*ours["signatures"].values()] == signatures
    assert f"BLEU|{ours['signatures']['BLEU']}" in espst("score", "ref", "a")


def test_error_rates_and_their_test(write, score):
    write("ref", ["a b c d"] * 20 + [""])
    write("a", ["a b c d", "a B c"] * 10 + ["unscored"])
    write("b", ["x"] * 21)
    found = score("ref", "a", "b", "a")
    first, worse, same = found["systems"]
    assert (first["WER"]["value"], found["scored"], found["lines"]) == (25, 20, 21)
    assert first["CER"]["value"] == pytest.approx(100 * 3 / 14)
    assert (worse["WER"]["p"] < 0.01, same["WER"]["p"], same["BLEU"]["p"]) == (True, 1, 1)
    assert score("ref", "a", "--case", "lc")["systems"][0]["WER"]["value"] == 12.5


def test_files_as_people_save_them_score_alike(write, score, refused):
    clean = score("ref", "a")
    write("ref", [*sentences(0), ""], "\r\n", "utf-8-sig")
    write("a", [own.replace("é", "e\u0301") + " " for own in sentences(0.3, 1)], encoding="utf-16")
    assert score("ref", "a") == clean
    write("a", sentences(0)[1:])
    assert "a: has 29 lines, and the reference 30" in refused("score", "ref", "a")


def test_a_whole_talk_is_cut_into_the_reference_s_lines(write, score):
    lines = [f"Satz {n} ist ### hier." for n in range(6)]
    write("ref", lines)
    write("a", [" ".join(lines).replace("Satz 4", "Spatz 4")])
    write("b", [" ".join(lines[:2]), ""])
    write("talks", ["one"] * 2 + ["two"] * 4)
    assert score("ref", "a", "--resegment")["systems"][0]["WER"]["value"] == pytest.approx(100 / 30)
    (system,) = score("ref", "b", "--resegment", "--talks", "talks")["systems"]
    assert system["WER"]["value"] == pytest.approx(100 * 4 / 6)
    write("ref", ["今天天气很好。", "我们用GPU训练。"])
    write("a", ["今天天气很好。我们用GPU训练。"])
    assert score("ref", "a", "--resegment", "--lang", "zh")["systems"][0]["CER"]["value"] == 0


STAND_IN = f"""#!{sys.executable}
import argparse, json
parser = argparse.ArgumentParser()
for flag in ("-s", "-r", "--model", "--gpus", "--to_json"):
    parser.add_argument(flag, required=True)
parser.add_argument("-t", nargs="+")
given = parser.parse_known_args()[0]
assert given.model == "my/model", "there is no such model"
pairs = {{name: zip(open(name), open(given.r)) for name in given.t}}
scores = {{name: [{{"COMET": float(a == b)}} for a, b in own] for name, own in pairs.items()}}
json.dump(scores, open(given.to_json, "w"))
"""


def test_comet_is_run_by_its_command(write, score, refused, tmp_path, monkeypatch):
    write("a", sentences(0)[:15] + sentences(1)[15:])
    flags = ["ref", "a", "ref", "--source", "b", "--comet"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "pipx install unbabel-comet" in refused("score", *flags, "my/model")
    write("comet-score", [STAND_IN])
    (tmp_path / "comet-score").chmod(0o755)
    assert [own["COMET"]["value"] for own in score(*flags, "my/model")["systems"]] == [50, 100]
    assert "there is no such model" in refused("score", *flags, "other")


def test_a_last_line_of_invisible_characters_is_blank(espst, tmp_path):
    (reference := tmp_path / "one").write_text("a b c d\n", "utf-8")
    (hypothesis := tmp_path / "two").write_text("a b c d\n\u200b\u2060\n", "utf-8")
    assert "100.00" in espst("score", reference, hypothesis)
