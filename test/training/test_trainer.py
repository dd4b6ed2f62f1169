"""The trainer on models that know nothing of speech."""

import copy
import io
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from espst import InputError, training
from espst.training import SerialIterator, Trainer, Updater, extensions, triggers
from espst.training.updater import noise_deviation
from toy import distance, read_json, same_weights

INPUTS = torch.randn(10, 3, generator=torch.Generator().manual_seed(0))
DATA = TensorDataset(INPUTS, INPUTS.sum(dim=1, keepdim=True))


class Regression(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(3, 40), nn.Dropout(dropout), nn.Linear(40, 1))

    def forward(self, x, y):
        error = self.layers(x) - y
        training.report({"error": error.abs().mean()}, self)
        return error.square().mean()


def make_trainer(out, stop=(2, "epoch"), batch_size=4, model=None, lr=0.01, **options):
    model = model or Regression()
    optimizer = torch.optim.SGD(model.parameters(), lr, momentum=0.5)
    updater = Updater(SerialIterator(DATA, batch_size), optimizer, model, **options)
    return Trainer(updater, stop, out, [extensions.LogReport()]), model


def step_taken(tmp_path, **options):
    trainer, model = make_trainer(tmp_path, (1, "iteration"), lr=1.0, **options)
    before = nn.utils.parameters_to_vector(model.parameters()).detach().clone()
    trainer.run()
    return nn.utils.parameters_to_vector(model.parameters()).detach() - before


def test_state_that_nothing_takes_is_named(tmp_path, caplog):
    first, model = make_trainer(tmp_path)
    first.extend(extensions.LogReport(filename="second"), name="second")
    save = extensions.snapshot_object(model, "best")
    first.extend(save, trigger=triggers.MinValueTrigger("main/loss"))
    first.extend(lambda trainer: None, name="stateless")
    first.run()
    first.load_state_dict(first.state_dict())
    assert not caplog.messages
    make_trainer(tmp_path)[0].load_state_dict(first.state_dict())
    (message,) = caplog.messages
    assert message.endswith(": extensions/second, triggers/best")


def test_a_stop_trigger_s_state_is_named_and_a_missing_model_is_refused(tmp_path, caplog):
    state = make_trainer(tmp_path, triggers.EarlyStoppingTrigger())[0].state_dict()
    make_trainer(tmp_path)[0].load_state_dict(state)
    assert caplog.messages[0].endswith(": stop_trigger/state")
    state["updater"]["models"].clear()
    with pytest.raises(InputError, match="has no models/main"):
        make_trainer(tmp_path)[0].load_state_dict(state)


def test_it_learns_and_logs(tmp_path):
    trainer, model = make_trainer(tmp_path, (30, "epoch"))
    trainer.extend(extensions.Evaluator(DataLoader(DATA, 3), model))
    trainer.extend(extensions.PlotReport(["main/loss", "validation/main/loss"], "epoch"))
    trainer.run()
    last = read_json(tmp_path / "log")[-1]
    assert (last["epoch"], last["iteration"]) == (30, 90)
    assert last["main/error"] < 0.05
    assert last["validation/main/loss"] == pytest.approx(model(*DATA.tensors).item(), rel=1e-4)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_extensions_run_by_priority_with_their_hooks(tmp_path):
    calls = []

    @training.make_extension(
        trigger=(1, "epoch"),
        initializer=lambda _: calls.append("initialize"),
        finalizer=lambda: calls.append("finalize"),
    )
    def reader(trainer):
        calls.append(trainer.observation["answer"])

    trainer, _ = make_trainer(tmp_path)
    trainer.extend(reader)
    trainer.extend(
        lambda trainer: training.report({"answer": trainer.updater.iteration}),
        priority=training.PRIORITY_WRITER,
    )
    trainer.extend(
        lambda _: calls.append("before"), trigger=(9, "epoch"), call_before_training=True
    )
    trainer.run()
    assert calls == ["initialize", "before", 3, 6, "finalize"]
    assert trainer.get_extension("reader") is reader


def test_a_failure_reaches_on_error_and_finalize(tmp_path):
    calls = []

    @training.make_extension(
        on_error=lambda _, error, __: calls.append(type(error)),
        finalizer=lambda: calls.append("finalize"),
    )
    def fail(_):
        raise KeyError

    trainer, _ = make_trainer(tmp_path)
    trainer.extend(fail)
    with pytest.raises(KeyError):
        trainer.run()
    assert calls == [KeyError, "finalize"]


def test_accumulation_equals_a_larger_batch_even_if_the_batches_differ_in_size(tmp_path):
    whole, large = make_trainer(tmp_path / "whole", batch_size=10)
    pieces, small = make_trainer(tmp_path / "pieces", batch_size=3, accum_grad=4)
    whole.run()
    pieces.run()
    assert distance(large.state_dict(), small.state_dict()) < 1e-6
    logs = [read_json(tmp_path / name / "log")[-1] for name in ("whole", "pieces")]
    assert logs[0]["main/error"] == pytest.approx(logs[1]["main/error"])


def test_clipping_bounds_the_step(tmp_path):
    assert step_taken(tmp_path).norm() > 1
    assert step_taken(tmp_path, grad_clip=0.1).norm() == pytest.approx(0.1, rel=1e-3)


def test_gradient_noise_has_its_deviation_and_decays(tmp_path):
    noise = step_taken(tmp_path, grad_noise=True) - step_taken(tmp_path)
    assert noise.std() == pytest.approx(1, abs=0.15)
    assert noise_deviation(100) == pytest.approx(2**-0.55)


def test_a_non_finite_step_is_skipped_and_does_not_advance_the_schedule(tmp_path):
    model, factors, steps = Regression(), iter([1, torch.nan, torch.inf, 1]), []
    trainer, _ = make_trainer(
        tmp_path,
        (4, "iteration"),
        model=model,
        loss_func=lambda x, y: model(x, y) * next(factors),
        schedule=lambda step: steps.append(step) or 0.01,
    )
    history = []
    trainer.extend(lambda _: history.append(copy.deepcopy(model.state_dict())))
    trainer.run()
    assert [same_weights(history[0], weights) for weights in history] == [True, True, True, False]
    assert steps == [1, 2]
    assert np.isfinite(read_json(tmp_path / "log")[0]["main/loss"])


def test_a_long_run_of_non_finite_steps_stops(tmp_path):
    model = Regression()
    trainer, _ = make_trainer(
        tmp_path, (99, "epoch"), model=model, loss_func=lambda x, y: model(x, y) * torch.nan
    )
    with pytest.raises(InputError, match="20 times in a row"):
        trainer.run()


class TwoPlayers(Updater):
    """A critic learns the main model's error, in turns with it."""

    def update_core(self):
        models = self.get_all_models()
        ((x, y),) = self.next_batches()
        noise = random.random() + np.random.rand()
        self.step("main", [models["main"](x, y) * noise])
        error = (models["main"].layers(x) - y).detach()
        self.step("critic", [F.mse_loss(models["critic"](x), error)])


def two_player_trainer(out):
    random.seed(0)
    np.random.seed(0)
    models = {"main": Regression(dropout=0.3), "critic": nn.Linear(3, 1)}
    optimizers = {name: torch.optim.Adam(model.parameters()) for name, model in models.items()}
    stop = triggers.EarlyStoppingTrigger(monitor="main/error", max_trigger=(4, "epoch"))
    trainer = Trainer(TwoPlayers(SerialIterator(DATA, 3), optimizers, models), stop, out)
    trainer.extend(extensions.LogReport(trigger=(5, "iteration")))
    trainer.extend(extensions.Snapshot(by_epoch=False), trigger=(1, "iteration"))
    return trainer, nn.ModuleDict(models)


@pytest.mark.parametrize("iteration", [1, 4, 7, 16])
def test_several_optimizers_resume_exactly(tmp_path, iteration):
    unbroken, expected = two_player_trainer(tmp_path / "a")
    untrained = copy.deepcopy(expected["critic"].state_dict())
    unbroken.run()
    resumed, models = two_player_trainer(tmp_path / "b")
    training.load_snapshot(tmp_path / f"a/snapshot.iter.{iteration}", resumed)
    resumed.run()
    assert not same_weights(expected["critic"].state_dict(), untrained)
    assert same_weights(models.state_dict(), expected.state_dict())
    errors = [[r["main/error"] for r in read_json(tmp_path / run / "log")] for run in "ab"]
    assert errors[0] == errors[1]


def test_a_missing_best_model_only_decays_and_is_mentioned_once(tmp_path, caplog):
    trainer, model = make_trainer(tmp_path)
    trainer.extend(extensions.RestoreAndDecay(model, "absent", "lr", 0.5), trigger=(1, "epoch"))
    trainer.run()
    assert trainer.updater.get_optimizer("main").param_groups[0]["lr"] == 0.0025
    assert caplog.text.count("absent is missing") == 1


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_gives_an_eta(tmp_path, terminal):
    out = io.StringIO()
    out.isatty = lambda: terminal
    trainer, _ = make_trainer(tmp_path)
    trainer.extend(extensions.ProgressBar(out=out))
    trainer.run()
    assert f"epoch {2 if terminal else 1}.00/2" in out.getvalue()
    assert "ETA 00:" in out.getvalue()
    assert ("\r" in out.getvalue()) == terminal
