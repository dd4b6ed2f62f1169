"""A run continues exactly, and nothing is ever overwritten silently."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest

import toy
from toy import Run, files_in, same_weights

SPECAUG = "process:\n- {type: time_warp, max_time_warp: 3}\n- {type: time_mask, T: 5}\n"


@pytest.fixture
def noisy(tmp_path):
    """Flags under which every source of randomness, and the decay's state, matter."""
    (tmp_path / "specaug.yaml").write_text(SPECAUG)
    flags = ["--preprocess-conf", tmp_path / "specaug.yaml", "--dropout-rate", 0.1, "--grad-noise"]
    flags += ["--opt", "adam", "--lr", 0.02, "--lr-decay", 0.5, "--report-interval-iters", 4]
    return [*flags, "--epochs", 6]


def assert_same_run(first, second, last="snapshot.ep.6"):
    assert first.log == second.log
    for name in (last, "model.acc.best", "model.loss.best", "model.bleu.best"):
        assert same_weights(first.weights(name), second.weights(name)), name


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_more_epochs_continue_exactly(train, noisy, dtype):
    flags = [*noisy, "--train-dtype", dtype]
    unbroken = train(*flags, out="unbroken")
    train(*flags, "--epochs", 3)
    resumed = train(*flags, "--resume", "auto", "--n-iter-processes", 2)
    assert "epochs was 3, now 6" in resumed.printed
    assert_same_run(unbroken, resumed)


def test_a_run_keeps_the_precision_that_auto_chose(train, noisy, monkeypatch):
    flags = [*noisy, "--opt", "muon", "--epochs", 2, "--train-dtype"]
    unbroken = train(*flags, "bfloat16", out="unbroken")
    monkeypatch.setattr("espst.devices.precision.has_fast_bfloat16", lambda _: True)
    train(*flags, "auto", "--epochs", 1)
    monkeypatch.setattr("espst.devices.precision.has_fast_bfloat16", lambda _: False)
    resumed = train(*flags, "auto", "--resume", "auto")
    assert "began in bfloat16" in resumed.printed
    assert same_weights(*(run.weights("snapshot.ep.2") for run in (unbroken, resumed)))
    assert "train-dtype=float32" in train(*flags, "auto", out="afresh").printed


def test_going_back_to_a_snapshot_within_an_epoch(train, noisy, tmp_path):
    flags = [*noisy, "--save-interval-iters", 3, "--accum-grad", 2]
    flags += ["--batch-size", 3]  # four updates an epoch
    unbroken = train(*flags, out="unbroken")
    shutil.copytree(unbroken.folder, tmp_path / "out")
    resumed = train(*flags, "--resume", tmp_path / "out/snapshot.iter.9")
    assert_same_run(unbroken, resumed, "snapshot.iter.24")
    assert "out/previous.1" in resumed.printed
    assert resumed.names("previous.1/snapshot.*") == [
        f"snapshot.iter.{n}" for n in range(12, 25, 3)
    ]


def test_resuming_into_another_folder(train, noisy):
    unbroken = train(*noisy, out="unbroken")
    assert_same_run(unbroken, train(*noisy, "--resume", unbroken.folder / "snapshot.ep.1"))


def test_a_damaged_newest_snapshot_falls_back(train, noisy, tmp_path):
    unbroken = train(*noisy, out="unbroken")
    shutil.copytree(unbroken.folder, tmp_path / "out")
    os.truncate(tmp_path / "out/snapshot.ep.6", 5000)
    resumed = train(*noisy, "--resume", "auto")
    assert "snapshot.ep.6 is damaged" in resumed.printed
    assert_same_run(unbroken, resumed)


def test_a_finished_run_is_left_alone(train):
    first = train("--resume", "auto")
    before = files_in(first.folder)
    assert "already finished" in train("--resume", "auto").printed
    assert files_in(first.folder) == before


def test_a_fresh_run_moves_the_old_one_aside(train):
    first = train("--epochs", 3)
    old = first.weights("snapshot.ep.3")
    (first.folder / "notes.txt").write_text("mine")
    second = train("--resume", "--epochs", 1)
    assert f"it is now in {first.folder}/previous.1" in second.printed
    assert second.names("snapshot.*") == ["snapshot.ep.1"]
    assert same_weights(second.weights("previous.1/snapshot.ep.3"), old)
    assert (first.folder / "notes.txt").exists()


def test_changed_options_are_named_then_refused_continued_or_restarted(train, refused, corpus):
    out = train("--opt", "adam").folder
    changed = ["--opt", "adam", "--resume", "auto", "--epochs", 3, "--lr", 0.5, "--batch-size", 10]
    message = refused(*corpus.train_command(out, *changed))
    assert "batch-size was 4, now 10; lr was None, now 0.5" in message
    continued = train(*changed, "--on-change", "continue")
    assert continued.column("iteration") == [5, 10, 12]
    assert continued.column("lr") == [0.001, 0.001, 0.5]
    wider = [*changed, "--adim", 16, "--on-change"]
    assert "model shape" in refused(*corpus.train_command(out, *wider, "continue"))
    assert train(*wider, "restart").column("iteration") == [2, 4, 6]


def test_data_may_move_but_not_change(train, refused, corpus, tmp_path):
    out = train().folder
    moved = corpus.edited(tmp_path / "moved.json", lambda utts: None)
    assert train("--resume", "auto", "--epochs", 3, "--train-json", moved).column("epoch") == [
        1,
        2,
        3,
    ]
    smaller = corpus.edited(tmp_path / "smaller.json", lambda utts: utts.pop("utt03"))
    command = corpus.train_command(out, "--resume", "auto", "--train-json", smaller)
    assert "the training data changed" in refused(*command)


def start(corpus, out, *flags):
    command = corpus.train_command(out, *flags, "--num-save-attention", 0, "--num-save-ctc", 0)
    return subprocess.Popen(
        command,
        text=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        process_group=0,
    )


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_loses_nothing(train, refused, corpus, noisy, tmp_path, number):
    out = tmp_path / "out"
    process = start(corpus, out, *noisy, "--n-iter-processes", 1, "--epochs", 10_000)
    wait_for(out / "snapshot.ep.1", process)
    os.killpg(process.pid, signal.SIGSTOP)  # so that it gets no further while we look
    try:
        assert "another run is writing here" in refused(*corpus.train_command(out))
    finally:
        os.killpg(process.pid, number)  # the whole group, as a terminal or a scheduler does
        os.killpg(process.pid, signal.SIGCONT)
    printed = process.communicate()[1]
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "--resume auto" in printed.splitlines()[-1]
    epochs = ["--epochs", Run(out).column("epoch")[-1] + 3]
    resumed = train(*noisy, *epochs, "--resume", "auto")
    assert "resuming from" in resumed.printed
    assert_same_run(train(*noisy, *epochs, out="unbroken"), resumed, f"snapshot.ep.{epochs[1]}")


def test_another_validation_set_is_not_judged_by_the_old_one_s_best(train, espst, corpus, tmp_path):
    def harder(utts):
        for entry in utts.values():
            entry["output"][0] = toy.text_entry("target1", [*"ABCDDCBA"])

    flags = ["--early-stop-criterion", "validation/main/loss", "--patience", 2, "--resume", "auto"]
    train(*flags, "--epochs", 6)
    other = ["--valid-json", corpus.edited(tmp_path / "harder.json", harder)]
    run = train(*flags, *other, "--epochs", 9, "--on-change", "continue")
    assert run.column("epoch")[-1] == 9
    assert len(run.column("validation/main/loss")) == 3
    average = ["--log", run.folder / "log", "--metric", "loss", "--num", 3, "--out", tmp_path / "m"]
    said = espst("average_checkpoints.py", "--snapshots", *run.folder.glob("snapshot.*"), *average)
    assert sorted(re.findall(r"snapshot.ep.(\d)", said)) == ["7", "8", "9"]
    assert (run.folder / "previous.1/model.loss.best").is_file()
