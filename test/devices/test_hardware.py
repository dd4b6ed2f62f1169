"""What a simulation cannot show. `make check-gpu` runs these, with ESPST_TEST_DEVICE set."""

import pytest
import torch

import side_tasks
import toy
from on_device import DEVICE, IS_SIMULATED
from running import finish, start_by_torchrun

pytestmark = pytest.mark.skipif(IS_SIMULATED, reason="run `make check-gpu`")

RNN = ["--model-module", "rnn", "--etype", "blstmp", "--eprojs", 32, "--atype", "dot"]
HUNGRY = """
import torch, espst

class Hungry(espst.StModel):
    def forward(self, batch, totals=None):
        if len(batch.ids) > 2:
            torch.empty(1 << 45, device=batch.speech.values.device)
        return super().forward(batch, totals)
"""


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "O1"])
@pytest.mark.parametrize("family", [[], RNN], ids=["transformer", "rnn"])
def test_each_precision_learns_and_resumes(device, corpus, tmp_path, family, dtype):
    flags = [*family, "--train-dtype", dtype, "--report-bleu", "false", "--resume", "auto"]
    device(*corpus.train_command(tmp_path, *flags, "--epochs", 2))
    outcome = device(*corpus.train_command(tmp_path, *flags, "--epochs", 5))
    assert "resuming from" in outcome.printed
    losses = toy.Run(tmp_path).column("validation/main/loss")
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_trained_model_gives_the_texts_that_it_gives_on_the_cpu(
    device, decode, corpus, trained, tmp_path, dtype
):
    expected = decode("st", model := trained / "model.acc.best", "--beam-size", 4)
    files = ["--model", model, "--trans-json", corpus.json, "--result-label", tmp_path / "own.json"]
    device("st_trans.py", *files, "--beam-size", 4, "--dtype", dtype)
    utts = toy.read_json(tmp_path / "own.json")["utts"]
    same = sum(utts[key]["output"][0]["rec_text"] == expected[key]["rec_text"] for key in utts)
    assert same >= (20 if dtype == "float32" else 18)


def test_training_recovers_when_memory_really_runs_out(corpus, train, tmp_path, monkeypatch):
    (tmp_path / "hungry.py").write_text(HUNGRY)
    monkeypatch.syspath_prepend(tmp_path)
    flags = ["--device", DEVICE, "--report-bleu", "false", "--opt", "sgd", "--lr", 0.1]
    split, whole = train(*flags, "--model-module", "hungry:Hungry"), train(*flags, out="whole")
    assert "does not fit in memory" in split.printed
    assert toy.distance(split.weights("snapshot.ep.2"), whole.weights("snapshot.ep.2")) < 1e-3


@pytest.mark.skipif(DEVICE == "mps", reason="MPS has no collective operations")
@pytest.mark.parametrize("task", ["st", "tts"])
def test_data_parallel_training(corpus, tmp_path, task):
    """NCCL refuses two processes on one GPU, so there it gets a group of one."""
    count = 2 if DEVICE == "cpu" else min(torch.cuda.device_count(), 2)
    command = corpus.train_command(out := tmp_path / "out")
    if task == "tts":
        command = side_tasks.tts_command(
            side_tasks.make_voice_data(tmp_path, 16), "transformer", out
        )
    flags = ["--device", DEVICE.partition(":")[0], "--epochs", 4]
    losses = finish(start_by_torchrun([*command, *flags], count), out).column(
        "validation/main/loss"
    )
    assert losses[-1] < losses[0]
