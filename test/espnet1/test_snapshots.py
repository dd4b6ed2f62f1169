"""Training goes on from the snapshot of a reference run."""

import shutil

import pytest

import toy


@pytest.fixture
def resume(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "espnet1/reference")
    shutil.copytree("st_transformer", tmp_path / "run")
    arguments = toy.read_json("st_transformer/model.json")[2]
    files = [f"--{key}={arguments[key]}" for key in ("config", "dict", "train_json", "valid_json")]
    start = ["--resume", tmp_path / "run/snapshot.ep.100", "--outdir", tmp_path / "run"]
    return ["st_train.py", *files, *start, "--epochs", 101, "--plot-time-share", 0]


def test_counters_log_and_weights_go_on(espst, resume, tmp_path):
    before = toy.Run(tmp_path / "run").log
    assert "resuming from" in espst(*resume)
    *kept, new = toy.Run(tmp_path / "run").log
    assert [r["main/loss"] for r in kept] == [r["main/loss"] for r in before]
    assert (new["epoch"], new["iteration"]) == (101, before[-1]["iteration"] * 101 // 100)
    assert new["lr"] == pytest.approx(before[-1]["lr"], rel=0.02)
    assert new["main/loss"] < 1.2 * before[-1]["main/loss"]
    assert kept[-1]["validation/main/bleu_teacher_forced"] == before[-1]["validation/main/bleu"]
    assert [r for r in [*kept, new] if "validation/main/bleu" in r] == [new]


def test_another_optimizer_is_refused(refused, resume):
    assert "was trained with noam; give --opt noam" in refused(*resume, "--opt", "adam")
