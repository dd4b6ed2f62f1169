"""`espst compare`, on runs whose texts and logs are written by hand."""

import csv
import io
import json
import random
import shutil
import statistics

import pytest

import toy
from running import sacrebleu_s_test

WORDS = ["the", "cat", "sat", "on", "a", "mat", "and", "was", "long", "asleep"]
ODD = "=1+1 & 50% a_b|\\x{"


@pytest.fixture
def make_run(espst, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(name, noise, valid, **options):
        shutil.copytree(toy.STORED / "run", folder := tmp_path / "exp" / name / "results")
        config = toy.read_json(folder / "model.json")
        config[2] |= options
        (folder / "model.json").write_text(json.dumps(config))
        ends = {"epoch": 2, "iteration": 2, "elapsed_time": 90, "validation/main/bleu": 0}
        log = [{"epoch": 1, "iteration": 1, "validation/main/bleu": valid}, ends]
        (folder / "log").write_text(json.dumps(log))
        plain, noisy, utts = random.Random(0), random.Random(name), {}
        for number in range(30):
            right = plain.choices(WORDS, k=8)
            heard = (noisy.choice(WORDS) if noisy.random() < noise else word for word in right)
            output = {"text": " ".join(right), "rec_token": " ".join(f"▁{own}" for own in heard)}
            utts[f"u{number:02}"] = {"output": [output]}
        (decoding := folder.with_name("decode_test")).mkdir()
        (decoding / "data.json").write_text(json.dumps({"utts": utts}))
        espst("score_bleu.sh", decoding, "en")
        return f"exp/{name}"

    return make


@pytest.fixture
def table(espst, tmp_path):
    def read(*words):
        espst("compare", *words, "--output", "table.csv")
        return list(csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text("utf-8"))))

    return read


def sacrebleu(baseline, other):
    files = [f"{run}/decode_test/hypothesis.txt" for run in (baseline, other)]
    return sacrebleu_s_test(f"{baseline}/decode_test/reference.txt", *files, "--ter-case-sensitive")


def test_a_row_has_its_seeds_means_and_sacrebleu_s_test(make_run, table, espst, tmp_path):
    low = [make_run(f"low{n}", 0.3, 10 + 2 * n, lr=0.001, seed=n) for n in (1, 2)]
    high = [make_run(f"high{n}", 0.2, 20, lr=0.002, seed=n) for n in (1, 2)]
    again = make_run("high1.previous.1", 0.9, 99, lr=0.002, seed=1)
    (tmp_path / "exp/summary.json").write_text("{}")
    first, second = table(again, *high, *low, "exp/summary.json", "--baseline", low[0])
    assert [*first][:5] == ["lr", "seeds", "valid bleu", "valid bleu deviation", "best"]
    assert [*first.values()][:5] == ["0.001", "2", "13.0", "1.4142", "false"]
    assert (second["lr"], second["best"], second["minutes"]) == ("0.002", "true", "1.5")
    assert float(first["weights (M)"]) > 0
    tests = [sacrebleu(*pair) for pair in zip(low, high, strict=True)]
    for index, name in enumerate(("BLEU", "chrF", "TER")):
        scores, _, p = zip(*(test[1][index] for test in tests), strict=True)
        expected = [statistics.mean(scores), statistics.stdev(scores), max(p)]
        found = [float(second[own]) for own in (name, f"{name} deviation", f"p ({name})")]
        assert found == pytest.approx(expected, abs=2e-4)
    signatures = [line.partition("|")[2] for line in espst("compare", ".").splitlines()[-3:]]
    assert signatures == tests[0][2]


def test_text_stays_text_in_every_format(make_run, table, espst, tmp_path):
    runs = [
        make_run("a", 0.3, 1, model_args=[f"x={ODD}"]),
        make_run("b", 0.3, 2, model_args=["x=-1"]),
    ]
    assert [row["model-args.x"] for row in table(*runs)] == [f"'{ODD}", "-1"]
    latex = espst("compare", *runs, "--format", "latex")
    assert r"=1+1 \& 50\% a\_b\textbar{}\textbackslash{}x\{ &" in latex
    assert r"\textbf{2.0}" in latex
    assert r"| =1+1 \& 50% a\_b\|\\x{ |" in espst("compare", *runs, "--format", "markdown")
    espst("report", *runs, "--examples", 0)
    assert "<td>=1+1 &amp; 50% a_b|\\x{</td>" in (tmp_path / "report.html").read_text("utf-8")


def test_a_file_in_the_way_is_kept(make_run, espst, tmp_path):
    run = make_run("a", 0.3, 1)
    for command, name in (("report", "report.html"), ("compare", "table.tex")):
        (tmp_path / name).write_text("mine")
        kept = name.replace(".", ".previous.1.")
        assert kept in espst(command, run, "--output", name)
        assert (tmp_path / kept).read_text() == "mine"


def test_refusals(make_run, refused):
    run = make_run("a", 0.3, 1)
    assert "exp/b: no such folder" in refused("compare", run, "exp/b")
    assert "no run's log has validation/main/wer" in refused("compare", run, "--metric", "wer")
