"""The trainer with what people bring: DataLoaders, schedulers, and transformers' models."""

import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

from espst import InputError, training
from espst.training import Trainer, Updater, extensions, triggers
from toy import same_weights

INPUTS = torch.randn(10, 3, generator=torch.Generator().manual_seed(0))
DATA = TensorDataset(INPUTS, INPUTS.sum(dim=1, keepdim=True))


class Regression(nn.Sequential):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(nn.Linear(3, 8), nn.Dropout(0.3), nn.Linear(8, 1))

    def forward(self, x, y):
        return (super().forward(x) - y).square().mean()


class Jittered(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + 0.1 * torch.randn(3), y


def make_trainer(out, loader=None, **options):
    model = Regression()
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.5)
    updater = Updater(loader or DataLoader(DATA, 4, shuffle=True), optimizer, model, **options)
    trainer = Trainer(updater, (3, "epoch"), out, [extensions.LogReport()])
    trainer.extend(extensions.Snapshot(by_epoch=False), trigger=(1, "iteration"))
    return trainer, model, optimizer


def assert_resumes_exactly(make, folder):
    unbroken, expected = make(folder / "unbroken")
    unbroken.run()
    for iteration in (3, 4):  # at an epoch's end, and within one
        resumed, model = make(folder / "resumed")
        training.load_snapshot(folder / f"unbroken/snapshot.iter.{iteration}", resumed)
        resumed.run()
        assert same_weights(model.state_dict(), expected.state_dict())
    return expected


@pytest.mark.parametrize("kind", ["shuffled", "with a generator", "with a worker"])
def test_a_data_loader_resumes_exactly(tmp_path, caplog, kind):
    def make(out):
        generator = torch.Generator().manual_seed(5) if "generator" in kind else None
        settings = {"generator": generator, "num_workers": int("worker" in kind)}
        return make_trainer(out, DataLoader(Jittered(*DATA.tensors), 4, True, **settings))[:2]

    assert_resumes_exactly(make, tmp_path)
    assert not caplog.messages


def test_a_loader_that_may_not_resume_exactly_says_so(tmp_path, caplog):
    trainer = make_trainer(tmp_path, DataLoader(DATA, 4, sampler=list(range(10))))[0]
    trainer.run()
    training.load_snapshot(tmp_path / "snapshot.iter.4", trainer)
    assert "has a sampler of its own" in caplog.text
    with pytest.raises(InputError, match="their number"):
        make_trainer(tmp_path, (batch for batch in DATA))


SCHEDULERS = {
    "an object": lambda own: extensions.LrScheduler(lr_scheduler.StepLR(own, 2, 0.5)),
    "a name": lambda _: extensions.LrScheduler("CosineAnnealingLR", T_max=9),
    "momentum too": lambda _: extensions.LrScheduler("OneCycleLR", max_lr=0.1, total_steps=10),
    "by epoch": lambda _: extensions.LrScheduler("MultiStepLR", "epoch", milestones=[1, 2]),
    "a function": lambda _: extensions.LrScheduler(
        lambda own: lr_scheduler.LambdaLR(own, lambda step: 1 / (1 + step))
    ),
    "a plateau": lambda _: extensions.LrScheduler("ReduceLROnPlateau", key="main/loss", patience=0),
}


@pytest.mark.parametrize("kind", SCHEDULERS)
def test_a_scheduler_resumes_at_its_rate(tmp_path, kind):
    def make(out):
        trainer, model, optimizer = make_trainer(out)
        trainer.extend(SCHEDULERS[kind](optimizer))
        return trainer, model

    scheduled = assert_resumes_exactly(make, tmp_path)
    plain, model, _ = make_trainer(tmp_path / "plain")
    plain.run()
    assert not same_weights(model.state_dict(), scheduled.state_dict())


def test_a_scheduler_that_would_be_lost_or_overruled_is_named(tmp_path, caplog):
    trainer, _, optimizer = make_trainer(tmp_path)
    scheduler = lr_scheduler.StepLR(optimizer, 2)
    trainer.extend(lambda _: scheduler.step(), "own")
    trainer.run()
    assert "own holds a scheduler but has no state_dict" in caplog.text
    trainer = make_trainer(tmp_path, schedule=lambda _: 0.1)[0]
    trainer.extend(extensions.LrScheduler("StepLR", step_size=2))
    with pytest.raises(InputError, match="has a schedule already"):
        trainer.run()


def test_a_trigger_on_a_mistyped_key_fails_at_its_first_check(tmp_path):
    trainer, model, _ = make_trainer(tmp_path)
    trainer.extend(extensions.Evaluator(DataLoader(DATA, 5), model))
    best = triggers.MinValueTrigger("validation/main/los")
    trainer.extend(extensions.snapshot_object(model, "best"), trigger=best)
    with pytest.raises(InputError, match="only main/grad_norm, main/loss, validation/main/loss"):
        trainer.run()
    assert trainer.updater.epoch_detail == 1


def test_a_trigger_waits_for_a_rarer_validation(tmp_path):
    trainer, model, _ = make_trainer(tmp_path)
    trainer.extend(extensions.Evaluator(DataLoader(DATA, 5), model), trigger=(2, "epoch"))
    best = triggers.MinValueTrigger("validation/main/loss")
    trainer.extend(extensions.snapshot_object(model, "best"), trigger=best)
    trainer.run()
    assert (tmp_path / "best").is_file()


def test_an_extension_stops_a_run_for_good(tmp_path):
    trainer = make_trainer(tmp_path)[0]
    trainer.extend(lambda own: own.stop("enough"), trigger=(4, "iteration"))
    trainer.run()
    resumed = make_trainer(tmp_path)[0]
    training.load_snapshot(tmp_path / "snapshot.iter.4", resumed)
    resumed.run()
    assert (trainer.updater.iteration, resumed.updater.iteration) == (4, 4)


@pytest.mark.full
def test_a_transformers_model_trains_on_its_collator_s_batches(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=4, num_hidden_layers=1, **sizes)
    model = transformers.BertForSequenceClassification(config)

    def collate(labels):
        labels = torch.tensor(labels)
        return transformers.BatchEncoding({"input_ids": labels[:, None] + 1, "labels": labels})

    loader = DataLoader([0, 1] * 8, 4, collate_fn=collate)
    updater = Updater(loader, torch.optim.Adam(model.parameters(), 0.03), model, accum_grad=2)
    log = extensions.LogReport()
    Trainer(updater, (20, "epoch"), tmp_path, [extensions.Evaluator(loader, model), log]).run()
    assert log.log[-1]["validation/main/loss"] < 0.1 < log.log[0]["validation/main/loss"]
