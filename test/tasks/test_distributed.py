"""Jobs of two processes on the loopback interface."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import toy
from espst.bin import launch, models
from espst.bin.parser import parse
from espst.tasks.seq2seq_options import StTrainOptions
from running import finish, start_by_torchrun

FEW_PLOTS = ["--num-save-attention", 0, "--num-save-ctc", 0]


@pytest.fixture
def start(corpus, tmp_path):
    return lambda out, *flags: start_by_torchrun(
        corpus.train_command(tmp_path / out, *FEW_PLOTS, *flags)
    )


def test_two_processes_match_one_on_the_doubled_batch(start, train, corpus, tmp_path):
    def thin_out(utts):
        """Leave a last batch that one process has no share of, and a few with no transcript."""
        del utts["utt19"]
        for key in list(utts)[:9]:
            del utts[key]["output"][1]

    data = corpus.edited(tmp_path / "odd.json", thin_out)
    flags = ["--train-json", data, "--valid-json", data, "--accum-grad", 3, "--epochs", 3]
    flags += ["--opt", "sgd", "--lr", 0.1, "--lr-decay", 0.5, "--sortagrad", 1, "--report-cer"]
    job = start("two", *flags, "--batch-size", 3, "--save-interval-iters", 1)
    one = train(*flags, "--batch-size", 6, "--save-interval-iters", 1, out="one")
    two = finish(job, tmp_path / "two")
    assert toy.distance(two.weights("snapshot.iter.6"), one.weights("snapshot.iter.6")) < 1e-5
    assert two.log == [pytest.approx(record, rel=1e-4) for record in one.log]
    assert two.printed.count("parameters:") == two.printed.count("training finished") == 1


def workers_of(job):
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    return sorted(map(int, children))


@pytest.mark.full
@pytest.mark.parametrize(("number", "victim"), [(signal.SIGKILL, 0), (signal.SIGTERM, 1)])
def test_a_killed_job_resumes_exactly(start, tmp_path, number, victim):
    flags = ["--model-module", "conformer", "--use-cnn-module", "--dropout-rate", 0.1]
    flags += ["--grad-noise", "--epochs", 12, "--resume", "auto"]
    whole = finish(start("whole", *flags), tmp_path / "whole")
    job = start("out", *flags)
    while not (tmp_path / "out/snapshot.ep.2").exists() and job.poll() is None:
        time.sleep(0.01)
    os.kill(workers_of(job)[victim], number)
    printed, _ = job.communicate(timeout=120)
    assert job.returncode != 0
    assert printed.count("stopped by SIGTERM") == (number == signal.SIGTERM)
    resumed = finish(start("out", *flags), tmp_path / "out")
    assert "resuming from" in resumed.printed
    assert resumed.log == whole.log
    assert toy.same_weights(resumed.weights("snapshot.ep.12"), whole.weights("snapshot.ep.12"))


@pytest.mark.full
def test_the_launcher_of_ngpu_trains_and_reports_an_error_once(
    corpus, tmp_path, capfd, monkeypatch
):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def train_by_two(*flags):
        words = corpus.train_command(tmp_path, *FEW_PLOTS, *flags)[1:]
        launch.launch(2, models.st_train, parse(StTrainOptions, words, "", "", configs=True))

    train_by_two()
    assert toy.Run(tmp_path).column("iteration") == [3, 6]
    capfd.readouterr()
    with pytest.raises(SystemExit):
        train_by_two("--train-json", "gone.json")
    (message,) = capfd.readouterr().err.splitlines()
    assert message.startswith("st_train.py: error: gone.json: No such file")


LAUNCH = """
import sys
from espst.bin import dispatch, launch, models
launch.launch(2, models.st_train, dispatch.parse_command(sys.argv[1], sys.argv[2:]))
"""


@pytest.mark.full
def test_the_launcher_of_ngpu_passes_a_signal_on_and_waits(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "0")
    words = corpus.train_command(tmp_path, *FEW_PLOTS, "--epochs", 10_000)
    job = subprocess.Popen(
        [sys.executable, "-c", LAUNCH, *words], stderr=subprocess.PIPE, text=True
    )
    while not (tmp_path / "snapshot.ep.1").exists() and job.poll() is None:
        time.sleep(0.05)
    job.terminate()
    assert job.communicate(timeout=120)[1].count("stopped by SIGTERM") == 1
    assert job.returncode == 128 + signal.SIGTERM


NOTING_MODEL = """
import os
import espst

class Noting(espst.StModel):
    def forward(self, batch, totals=None):
        loss, statistics = super().forward(batch, totals)
        if self.training:
            with open(self.args["notes"] + os.environ["RANK"], "a") as notes:
                print(*batch.ids, file=notes)
        return loss * (float("nan") if self.training and "utt05" in batch.ids else 1), statistics
"""


@pytest.mark.full
def test_each_utterance_comes_once_and_a_nan_on_one_rank_skips_both(start, tmp_path, monkeypatch):
    (tmp_path / "noting.py").write_text(NOTING_MODEL)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    flags = ["--model-module", "noting:Noting", "--model-args", f"notes={tmp_path}/seen."]
    flags += ["--sortagrad", 1, "--save-interval-iters", 1, "--batch-size", 4]
    run = finish(start("out", *flags), tmp_path / "out")
    seen = [(tmp_path / f"seen.{rank}").read_text().splitlines() for rank in (0, 1)]
    for epoch in (slice(0, 3), slice(3, 6)):
        ids = " ".join(seen[0][epoch] + seen[1][epoch]).split()
        assert sorted(ids) == [f"utt{index:02}" for index in range(20)]
    assert run.printed.count("this update is skipped") == 2 * 2
    assert all(tensor.isfinite().all() for tensor in run.weights("snapshot.iter.6").values())
