"""Turn a pitch track into features, as Kaldi's process-kaldi-pitch-feats does."""

from dataclasses import dataclass

import numpy as np

from espst.audio.deltas import add_deltas
from espst.base.errors import InputError
from espst.base.options import inert, option, unsupported
from espst.kaldi.matrices import Matrix


@dataclass(frozen=True, kw_only=True)
class PitchFeatureOptions:
    """The keys of a pitch post-processing config."""

    add_pov_feature: bool = option("the probability of voicing, warped", True)
    add_normalized_log_pitch: bool = option("log pitch less its local mean", True)
    add_delta_pitch: bool = option("the slope of log pitch", True)
    add_raw_log_pitch: bool = option("log pitch itself", False)
    pov_scale: float = option("factor on the first", 2.0)
    pov_offset: float = option("added to it", 0.0)
    pitch_scale: float = option("factor on the second", 2.0)
    normalization_left_context: int = option("frames of that mean before each", 75, low=0)
    normalization_right_context: int = option("and after", 75, low=0)
    delta_pitch_scale: float = option("factor on the third", 10.0)
    delta_window: int = option("frames on each side of the slope", 2, low=1, high=1000)
    delta_pitch_noise_stddev: float = option("noise that hides the steps in it", 0.005, low=0)
    delay: int = unsupported(0)
    srand: int = inert(0)

    def __post_init__(self) -> None:
        if not any(self.chosen):
            raise InputError("every pitch feature is turned off; use make_fbank.sh")

    @property
    def chosen(self) -> list[bool]:
        pitches = [self.add_normalized_log_pitch, self.add_delta_pitch, self.add_raw_log_pitch]
        return [self.add_pov_feature, *pitches]


def _voicing_probability(nccf: Matrix) -> Matrix:
    """Map the NCCF to a probability of voicing (Ghahremani et al., 2014, section 3)."""
    n = np.minimum(abs(nccf), 1)
    logit = (
        -5.2
        + 5.4 * np.exp(7.5 * (n - 1))
        + 4.8 * n
        - 2 * np.exp(-10 * n)
        + 4.2 * np.exp(20 * (n - 1))
    )
    probability: Matrix = 1 / (1 + np.exp(-logit))
    return probability


def _local_sums(values: Matrix, options: PitchFeatureOptions) -> Matrix:
    running, frames = np.concatenate([[0], values.cumsum()]), np.arange(len(values))
    ends = np.minimum(frames + options.normalization_right_context + 1, len(values))
    starts = np.maximum(frames - options.normalization_left_context, 0)
    sums: Matrix = running[ends] - running[starts]
    return sums


def pitch_features(track: Matrix, options: PitchFeatureOptions, rng: np.random.Generator) -> Matrix:
    """Map a track (frames, 2) to features, by default (frames, 3)."""
    if not len(track):
        return np.zeros((0, sum(options.chosen)), np.float32)
    nccf, log_pitch = track[:, 0].astype(np.float64), np.log(track[:, 1], dtype=np.float64)
    weights = _voicing_probability(nccf)
    mean = _local_sums(weights * log_pitch, options) / _local_sums(weights, options)
    slope = add_deltas(log_pitch[:, None], options.delta_window, order=1)[:, 1]
    noise = options.delta_pitch_noise_stddev * rng.standard_normal(len(track))
    columns = [
        options.pov_scale * ((1.0001 - nccf.clip(-1, 1)) ** 0.15 - 1) + options.pov_offset,
        options.pitch_scale * (log_pitch - mean),
        options.delta_pitch_scale * (slope + noise),
        log_pitch,
    ]
    return np.stack(columns, axis=1)[:, options.chosen].astype(np.float32)
