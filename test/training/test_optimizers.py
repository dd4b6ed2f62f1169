"""Muon, the schedule that is sized from the run, and the moving average of the weights."""

import pytest
import torch

import toy
from espst.training.muon import Muon, orthogonalise

SMALL = ["--minibatches", 1, "--asr-weight", 0, "--mt-weight", 0]  # an epoch is one update
MUON = ["--opt", "muon", "--lr", 0.01, "--schedulers", "lr=trapezoid"]


@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (8, 9)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -1.5, 8) @ right
    sizes = left.T @ orthogonalise(matrix[None])[0] @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < sizes.diag().min() <= sizes.diag().max() < 1.25


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this PyTorch has none")
def test_muon_agrees_with_torch_s_two_optimizers():
    torch.manual_seed(0)
    start = [torch.randn(12), torch.randn(12, 30)]
    ours, theirs = ([torch.nn.Parameter(p.clone()) for p in start] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [Muon(ours[:1], ours[1:], **settings), torch.optim.AdamW(theirs[:1], **settings)]
    optimizers.append(torch.optim.Muon(theirs[1:], adjust_lr_fn="match_rms_adamw", **settings))
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours[0], theirs[0])
    torch.testing.assert_close(ours[1], theirs[1], atol=0.005, rtol=0)  # theirs is in bfloat16


@pytest.mark.parametrize(("epochs", "accumulated", "updates"), [(2, 1, 10), (10, 3, 20)])
def test_the_trapezoid_fits_the_run(train, epochs, accumulated, updates):
    flags = ["--epochs", epochs, "--accum-grad", accumulated, "--lr-rise-share", 0.2]
    rates = train(*MUON, *flags, "--report-interval-iters", 1).column("lr")
    assert len(rates) == updates
    assert rates[0] == pytest.approx(0.01 / (0.2 * updates))
    assert set(rates[updates // 5 - 1 : updates // 2 + 1]) == {0.01}
    assert rates[-1] == pytest.approx(0.01 / (0.5 * updates))


def test_averaging_changes_what_is_saved_and_not_how_training_goes(train):
    flags = [*SMALL, "--epochs", 30, "--report-bleu", "false"]
    plain, averaged = train(*flags, out="plain"), train(*flags, "--ema-decay", 0.55)
    assert averaged.column("main/loss") == plain.column("main/loss")
    name, expected = "decoder.output_layer.weight", 0
    for step in range(1, 31):
        share = min(max(10 / step, 0.45), 1)
        expected = (1 - share) * expected + share * plain.weights(f"snapshot.ep.{step}")[name]
    torch.testing.assert_close(averaged.weights("snapshot.ep.30")[name], expected)
    losses = averaged.column("validation/main/loss")
    best = averaged.weights(f"snapshot.ep.{losses.index(min(losses)) + 1}")
    assert toy.same_weights(averaged.weights("model.loss.best"), best)
    assert losses[-1] != plain.column("validation/main/loss")[-1]


def test_an_average_that_begins_on_resuming_starts_from_the_trained_weights(train):
    flags = ["--ema-decay", 0.999, "--resume", "auto", "--on-change", "continue"]
    flags += ["--seed", toy.SEED + 1]
    state = torch.load(path := train("--epochs", 1).folder / "snapshot.ep.1")
    state["trainer"]["updater"]["iteration"] = 100_000
    torch.save(state, path)
    assert toy.distance(train(*flags).weights("snapshot.ep.2"), state["model"]) < 1e-3
