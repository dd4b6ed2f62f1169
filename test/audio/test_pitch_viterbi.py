"""The pruned search for pitch, against one that tries every jump."""

import numpy as np
import pytest

from espst.audio.pitch import PitchOptions, track_pitch
from espst.audio.pitch_viterbi import best_paths


def least_cost(costs, penalty):
    lags, totals = np.arange(costs.shape[1]), costs[0].astype(float)
    for own in costs[1:]:
        totals = own + (totals + penalty * (lags[:, None] - lags) ** 2).min(axis=1)
    return totals.min()


@pytest.mark.parametrize("penalty", [1e-6, 1e-3, 1.0])
def test_each_path_is_a_cheapest_one_whatever_its_neighbours(penalty):
    rng = np.random.default_rng(0)
    costs = [rng.normal(0, 0.1, (n, 60)).cumsum(axis=1).astype("f") for n in (9, 1, 40, 0, 40, 17)]
    for own, path in zip(costs, best_paths(costs, penalty), strict=True):
        assert path.tolist() == best_paths([own], penalty)[0].tolist()
        if len(own):
            total = own[range(len(own)), path].sum() + penalty * (np.diff(path) ** 2).sum()
            assert total == pytest.approx(least_cost(own, penalty), abs=1e-4)


def test_a_sound_that_is_empty_silent_or_nan_spoils_no_other():
    tone = (1000 * np.sin(2 * np.pi * 200 / 16_000 * np.arange(8000))).astype("f")
    empty, silent, spoilt, own = track_pitch(
        [tone[:0], 0 * tone, np.nan * tone, tone], PitchOptions()
    )
    assert empty.shape == (0, 2)
    assert np.isfinite(silent).all()
    assert np.isnan(spoilt[:, 0]).all()
    assert own[:, 1] == pytest.approx(200, rel=0.01)
