import numpy as np
import pytest

from espst import InputError
from espst.audio.preprocess import Preprocess
from espst.audio.specaugment import FreqMask, TimeMask, TimeWarp

CONFIG = """\
process:
  - {type: time_warp, max_time_warp: 5, inplace: true, mode: PIL}
  - {type: freq_mask, F: 30, n_mask: 2, replace_with_zero: false}
  - {type: time_mask, T: 40, n_mask: 2, replace_with_zero: false}
"""


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "pre.yaml").write_text(text)
        return Preprocess.read(tmp_path / "pre.yaml")

    return run


@pytest.mark.parametrize("frames", [0, 1, 5, 12, 13, 83])
def test_any_length_works_and_evaluation_is_untouched(read, frames):
    rng, preprocess = np.random.default_rng(0), read(CONFIG)
    features = rng.normal(size=(frames, 83)).astype(np.float32)
    features.flags.writeable = False
    augmented = [preprocess(features, rng) for _ in range(20)]
    assert all(a.shape == features.shape and np.isfinite(a).all() for a in augmented)
    assert any(not np.array_equal(a, features) for a in augmented) == (frames > 0)
    np.testing.assert_array_equal(preprocess(features), features)


@pytest.mark.parametrize(
    ("mask", "axis"), [(TimeMask(T=10, n_mask=1), 1), (FreqMask(F=10, n_mask=1), 0)]
)
def test_a_mask_spans_its_own_axis_and_has_every_width(mask, axis):
    rng, widths = np.random.default_rng(0), set()
    for _ in range(200):
        hidden = mask(np.ones((83, 83), np.float32), rng) == 0
        np.testing.assert_array_equal(hidden.any(axis), hidden.all(axis))
        widths.add(int(hidden.all(axis).sum()))
    assert widths == set(range(10))


def test_warps_of_a_ramp_are_monotonic_bounded_and_unbiased():
    rng, ramp = np.random.default_rng(0), np.arange(83, dtype=np.float32)[:, None]
    warps = np.array([TimeWarp(max_time_warp=5)(ramp, rng) for _ in range(1000)])
    assert (np.diff(warps, axis=1) > 0).all()
    assert 4 < np.abs(warps - ramp).max() <= 5.001
    assert abs((warps - ramp).mean()) < 0.15


def test_the_description_rebuilds_the_steps(read, tmp_path):
    preprocess = read(CONFIG + "  - {type: utterance_cmvn, norm_vars: true}\n  - type: delta\n")
    assert Preprocess.from_json(preprocess.to_json(), tmp_path) == preprocess
    features = preprocess(np.random.default_rng(0).normal(4, 3, size=(50, 2)))
    assert features.shape == (50, 6)
    np.testing.assert_allclose(features[:, :2].std(axis=0), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "expected `process:`"),
        ("process:\n  - type: wpe", "pre.yaml:2: a step's `type` must be one of"),
        ("process:\n  - type: time_mask\n    n_masks: 2", "pre.yaml:3: .* did you mean n-mask"),
        ("process:\n  - type: fbank", "pre.yaml:2: fs is required"),
    ],
)
def test_refusals(read, text, expected):
    with pytest.raises(InputError, match=expected):
        read(text)
