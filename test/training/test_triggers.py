import math
import operator
from types import SimpleNamespace

import pytest

from espst.training import triggers


def at(iteration, per_epoch=1.0, **observation):
    updater = SimpleNamespace(
        iteration=iteration,
        epoch_detail=iteration / per_epoch,
        previous_epoch_detail=(iteration - 1) / per_epoch,
    )
    return SimpleNamespace(updater=updater, observation=observation)


def firings(make, values, per_epoch=1):
    """Return the iterations that fire, and check that a resume at any of them changes nothing."""
    trainers = [
        at(i, per_epoch, **({} if v is None else {"x": v})) for i, v in enumerate(values, 1)
    ]
    unbroken, resumed, fired = make(), make(), []
    for trainer in trainers:
        state, resumed = resumed.state_dict(), make()
        resumed.load_state_dict(state)
        fires = unbroken(trainer)
        assert resumed(trainer) == fires
        fired += [trainer.updater.iteration] * fires
    return fired


@pytest.mark.parametrize(
    ("interval", "per_epoch", "expected"),
    [
        ((3, "iteration"), 5, [3, 6, 9]),
        ((1, "epoch"), 5, [5, 10]),
        ((1, "epoch"), 2.5, [3, 5, 8, 10]),
        ((2, "epoch"), 2, [4, 8]),
        ((0.5, "epoch"), 4, [2, 4, 6, 8, 10]),
    ],
)
def test_interval(interval, per_epoch, expected):
    trigger = triggers.IntervalTrigger(*interval)
    assert [i for i in range(11) if trigger(at(i, per_epoch))] == expected


def test_max_and_min_fire_on_a_new_best_only():
    values = [math.nan, 2, 1, 3, 3, None, 0]
    assert firings(lambda: triggers.MaxValueTrigger("x"), values) == [2, 4]
    assert firings(lambda: triggers.MinValueTrigger("x"), values) == [2, 3, 7]


def test_the_value_is_the_mean_over_the_interval():
    assert firings(lambda: triggers.MaxValueTrigger("x"), [1, 3, 0, 3.5, 5, 0], 2) == [2, 6]


@pytest.mark.parametrize(("patience", "expected"), [(1, [2, 3, 5, 6, 7, 8]), (2, [3, 6, 8])])
def test_compare_value_waits_for_its_patience(patience, expected):
    def make():
        return triggers.CompareValueTrigger("x", operator.gt, patience=patience)

    assert firings(make, [5, 4, 4, 5, 3, 3, 3, 3]) == expected


def test_early_stopping():
    def make(patience=2, **options):
        return lambda: triggers.EarlyStoppingTrigger(monitor="x", patience=patience, **options)

    values = [3, 4, 2, 2, 5]
    assert firings(make(), values) == [5]
    assert firings(make(mode="max"), values) == [4]
    assert firings(make(0, max_trigger=(4, "epoch")), values) == [4, 5]


def test_early_stopping_counts_an_iteration_once():
    trigger = triggers.EarlyStoppingTrigger(monitor="x", patience=1)
    assert [trigger(at(1, x=1)), trigger(at(1, x=1))] == [False, False]
