"""Training is killed with no warning, and resumes to the unbroken run's weights and log."""

import multiprocessing
import random
import signal

import pytest

import crashing
import toy
from espst.bin import main

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("crashes")]

EPOCHS = 5
SPECAUGMENT = "process: [{type: time_warp, max_time_warp: 3}, {type: time_mask, T: 5}]"


@pytest.fixture(scope="module")
def command(corpus, tmp_path_factory):
    """Every source of state is on. The rate is so high that the best model gets restored."""
    config = tmp_path_factory.mktemp("conf") / "specaug.yaml"
    config.write_text(SPECAUGMENT)
    flags = f"--epochs {EPOCHS} --resume auto --dropout-rate 0.1 --n-iter-processes 1 --opt adam "
    flags += "--lr 0.1 --lr-decay 0.5 --accum-grad 2 --keep-snapshots 2 --n-average 1 "
    flags += "--report-interval-iters 2 --num-save-attention 0 --num-save-ctc 0 "
    flags += "--model-module conformer --use-cnn-module true"
    return lambda out: corpus.train_command(out, *flags.split(), "--preprocess-conf", config)


@pytest.fixture(scope="module")
def launch():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["espst.tasks.seq2seq", "espst.tasks.train", "torch._dynamo"])

    def run(words, kind, limit):
        counts = context.Array("i", len(crashing.KINDS))
        process = context.Process(target=crashing.train, args=(words, kind, limit, counts))
        process.start()
        process.join()
        return process.exitcode, dict(zip(crashing.KINDS, counts, strict=True))

    return run


@pytest.fixture(scope="module")
def unbroken(command, launch, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    status, counts = launch(command(out), None, 0)
    assert status == 0
    assert len(set(toy.Run(out).column("lr"))) > 1
    return toy.Run(out), counts


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_loses_nothing(command, launch, unbroken, tmp_path, seed):
    (whole, counts), kind = unbroken, crashing.KINDS[seed % len(crashing.KINDS)]
    moment = random.Random(seed).randint(1, counts[kind])
    assert launch(command(tmp_path), kind, moment)[0] == -signal.SIGKILL
    assert main.run(command(tmp_path)) == 0
    resumed = toy.Run(tmp_path)
    assert resumed.log == whole.log
    for name in (f"snapshot.ep.{EPOCHS}", *whole.names("*.best")):
        assert toy.same_weights(resumed.weights(name), whole.weights(name))
    assert not list(tmp_path.rglob("*.partial"))
