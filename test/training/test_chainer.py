"""The real Chainer, in both directions."""

import json
import sys

import pytest
import torch
from torch import nn

import toy
from espst import InputError, training
from espst.training import extensions


@pytest.fixture
def chainer():
    try:
        return training.import_chainer()
    except InputError:
        pytest.skip("Chainer is not installed; run `make chainer`")


def make_trainer(out, stop):
    torch.manual_seed(0)
    model, points = nn.Linear(2, 1), torch.randn(8, 2)
    updater = training.Updater(
        training.SerialIterator(points, 2),
        torch.optim.SGD(model.parameters(), lr=0.1),
        model,
        loss_func=lambda x: model(x).square().mean(),
    )
    return training.Trainer(updater, stop, out), model


def with_their_extensions(chainer, out, epochs):
    theirs = chainer.training.extensions
    trainer, model = make_trainer(out, chainer.training.triggers.IntervalTrigger(epochs, "epoch"))
    trainer.extend(theirs.ExponentialShift("lr", 0.5), trigger=(1, "epoch"))
    trainer.extend(theirs.observe_lr())
    trainer.extend(theirs.LogReport())
    trainer.extend(theirs.PrintReport(["epoch", "main/loss", "lr"], out=sys.stdout))
    trainer.extend(theirs.ProgressBar(update_interval=1, out=sys.stdout))
    trainer.extend(theirs.PlotReport(["main/loss"], "epoch", filename="loss.png"))
    trainer.extend(theirs.snapshot(), trigger=(1, "epoch"))
    trainer.extend(extensions.Snapshot())
    return trainer, model


@pytest.mark.full
@pytest.mark.parametrize("snapshot", ["snapshot_iter_8", "snapshot.ep.2"])
def test_their_extensions_run_on_our_trainer_and_resume(chainer, tmp_path, capsys, snapshot):
    trainer, model = with_their_extensions(chainer, tmp_path / "whole", 3)
    trainer.run()
    log = toy.Run(tmp_path / "whole").log
    assert [record["lr"] for record in log] == pytest.approx([0.1, 0.05, 0.025], rel=0.2)
    assert "main/loss" in capsys.readouterr().out
    assert (tmp_path / "whole/loss.png").stat().st_size > 1000

    resumed, resumed_model = with_their_extensions(chainer, tmp_path / "resumed", 3)
    load = chainer.serializers.load_npz if "iter" in snapshot else training.load_snapshot
    load(tmp_path / "whole" / snapshot, resumed)
    resumed.run()
    assert toy.Run(tmp_path / "resumed").log == log
    assert toy.same_weights(resumed_model.state_dict(), model.state_dict())


@pytest.mark.full
def test_their_triggers_and_reports_work_on_our_trainer(chainer, tmp_path):
    triggers, fired = chainer.training.triggers, []
    stop = triggers.EarlyStoppingTrigger(monitor="score", patience=2, mode="max")
    trainer, _ = make_trainer(tmp_path, stop)

    @chainer.training.make_extension(trigger=(1, "epoch"), priority=300)
    def score(trainer):
        chainer.report({"score": [1, 3, 2, 1, 9][trainer.updater.epoch - 1]})

    def note(trainer):
        fired.append(trainer.updater.iteration)

    trainer.extend(score)
    trainer.extend(note, trigger=triggers.MaxValueTrigger("score"))
    trainer.extend(note, trigger=triggers.ManualScheduleTrigger([3, 9], "iteration"))
    trainer.extend(extensions.LogReport())
    trainer.run()
    assert fired == [3, 4, 8, 9]
    assert [r["score"] for r in json.loads((tmp_path / "log").read_text())] == [1, 3, 2, 1]


@pytest.mark.full
def test_their_trainer_reaches_our_weights(chainer, train, monkeypatch):
    flags, loops, run = ["--dropout-rate", 0.1, "--epochs", 3], [], chainer.training.Trainer.run
    monkeypatch.setattr(chainer.training.Trainer, "run", lambda *a, **k: loops.append(run(*a, **k)))
    ours = train(*flags, out="ours")
    train(*flags, "--trainer", "chainer", "--epochs", 1)
    theirs = train(*flags, "--trainer", "chainer", "--resume", "auto")
    assert len(loops) == 2
    assert theirs.log == ours.log
    for name in ("snapshot.ep.3", "model.acc.best"):
        assert toy.same_weights(theirs.weights(name), ours.weights(name))


def test_without_chainer_its_trainer_is_refused(refused, corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chainer", None)
    assert "make chainer" in refused(*corpus.train_command(tmp_path, "--trainer", "chainer"))
