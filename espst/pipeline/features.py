"""Give a clip the features that a recipe's stage 1 and its model's preprocessing would."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from espst.audio import cmvn
from espst.audio.deltas import add_deltas
from espst.audio.fbank import FbankOptions
from espst.audio.front_end import AnyFrontEnd, FrontEnd, Waveforms
from espst.audio.pitch import PitchOptions
from espst.audio.pitch_features import PitchFeatureOptions
from espst.audio.preprocess import Preprocess
from espst.audio.recordings import Recording
from espst.base.errors import InputError
from espst.inference.pretrained_features import FrozenEncoder
from espst.kaldi.config import read_config
from espst.kaldi.matrices import Matrix
from espst.pipeline.experiment import Experiment
from espst.pipeline.options import Contents

logger = logging.getLogger(__name__)

_USUAL_BINS = 80, 40, 23
_TRIAL = Recording(np.random.default_rng(0).normal(0, 1000, 16_000).astype(np.float32), 16_000)


def is_normalised(experiment: Experiment) -> bool:
    """Say whether the model reads a dump of features, rather than samples."""
    return not (experiment.description.reads_samples or experiment.preprocess.takes_sound)


@dataclass(frozen=True)
class Features:
    """Without a front end, the preprocessing takes the samples themselves."""

    front_end: AnyFrontEnd | None
    stats: Matrix | None
    deltas: bool
    preprocess: Preprocess

    @classmethod
    def of(cls, experiment: Experiment) -> "Features":
        """No file records pitch or deltas, but only one choice gives the model's width."""
        contents, width = experiment.contents, experiment.description.features
        stats = cmvn.read_statistics(contents.cmvn) if contents.cmvn else None
        for path in experiment.preprocess.files():
            cmvn.read_statistics(path)  # a fault here would pass for a wrong width below
        for front_end in _front_ends(experiment):
            for deltas in (False, True):
                features = cls(front_end, stats, deltas, experiment.preprocess)
                if features._gives(width):
                    _say_what_is_assumed(front_end, contents)
                    return features
        raise InputError(
            f"{contents.model}: reads {width} dimensions, which its feature settings and CMVN do "
            "not give; run `espst pack` with its own --fbank-config and --cmvn, or --pretrained"
        )

    def _gives(self, width: int) -> bool:
        try:
            return bool(self(_TRIAL).shape[1] == width)
        except InputError:
            return False

    @property
    def frames_a_second(self) -> float:
        longer = Recording(np.tile(_TRIAL.samples, 2), _TRIAL.rate)
        return len(self(longer)) - len(self(_TRIAL))

    def __call__(self, clip: Recording) -> Matrix:
        """Return (frames, dims). The dither is the same each time."""
        if self.front_end is None:
            return self.preprocess(clip)
        features = self.front_end(*clip, np.random.default_rng(0))
        if self.stats is not None:
            features = cmvn.normalise(features, self.stats, means=True, variances=True)
        return self.preprocess(add_deltas(features) if self.deltas else features)


def _front_ends(experiment: Experiment) -> Iterator[AnyFrontEnd | None]:
    contents = experiment.contents
    if not is_normalised(experiment):
        yield None if experiment.preprocess.takes_sound else Waveforms()
    elif contents.pretrained:
        stored = experiment.root.sealed or Path(contents.pretrained).is_file()
        yield (
            FrozenEncoder.read(Path(contents.pretrained))
            if stored
            else FrozenEncoder.fetch(contents.pretrained, contents.pretrained_layers)
        )
    else:
        yield from _filterbanks(contents)


def _filterbanks(contents: Contents) -> Iterator[FrontEnd]:
    config, pitch, after = (
        contents.fbank_config,
        contents.pitch_config,
        contents.pitch_postprocess_config,
    )
    usual = [FbankOptions(num_mel_bins=bins) for bins in _USUAL_BINS]
    for fbank in [read_config(FbankOptions, config)] if config else usual:
        yield FrontEnd(fbank)
        yield FrontEnd(
            fbank,
            read_config(PitchOptions, pitch)
            if pitch
            else PitchOptions(sample_frequency=fbank.sample_frequency),
            read_config(PitchFeatureOptions, after) if after else PitchFeatureOptions(),
        )


def _say_what_is_assumed(front_end: AnyFrontEnd | None, contents: Contents) -> None:
    if isinstance(front_end, FrontEnd) and not contents.fbank_config:
        logger.info(
            "the model has no fbank.conf, so it gets %d filterbanks%s at 16 kHz, as is usual",
            front_end.fbank.num_mel_bins,
            " and pitch" if front_end.pitch else "",
        )
