"""Give a clip the features that a recipe's stage 1 and its model's preprocessing would."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espst.audio import cmvn
from espst.audio.deltas import add_deltas
from espst.audio.extractors import Excerpt, FbankExtractor, FeatureExtractor, WaveformExtractor
from espst.audio.fbank import FbankOptions
from espst.audio.pitch import PitchOptions
from espst.audio.pitch_features import PitchFeatureOptions
from espst.audio.preprocess import Preprocess
from espst.audio.recordings import Recording
from espst.audio.segmentation import DurationPrior
from espst.base.errors import InputError
from espst.data.data_json import DataJson
from espst.data.utterances import Utterances
from espst.kaldi.config import read_config
from espst.kaldi.matrices import Matrix
from espst.models.run_inputs import RunInputs
from espst.packs.experiment import Experiment
from espst.packs.manifest import PackManifest
from espst.pretrained.encoder import FRAMES_A_SECOND
from espst.pretrained.features import FrozenEncoder
from espst.pretrained.hub import is_pinned

logger = logging.getLogger(__name__)

_USUAL_BINS = 80, 40, 23
_TRIAL = Recording(np.random.default_rng(0).normal(0, 1000, 16_000).astype(np.float32), 16_000)

_ENOUGH = 5  # utterances, to estimate their lengths from


def is_normalised(experiment: Experiment) -> bool:
    """Say whether the model reads a dump of features, rather than samples."""
    return not (experiment.config.reads_samples or experiment.preprocess.takes_sound)


@dataclass(frozen=True)
class FeaturePipeline:
    """Without a front end, the preprocessing takes the samples themselves."""

    front_end: FeatureExtractor | None
    stats: Matrix | None
    deltas: bool
    preprocess: Preprocess

    @classmethod
    def of(cls, experiment: Experiment, device: torch.device | None = None) -> "FeaturePipeline":
        """No file records pitch or deltas, but only one choice gives the model's width.

        Args:
            device: where a pretrained encoder is to run. Without one, it can still be packed.
        """
        manifest, width = experiment.manifest, experiment.config.features
        stats = cmvn.read_statistics(manifest.cmvn) if manifest.cmvn else None
        for path in experiment.preprocess.files():
            cmvn.read_statistics(path)  # a fault here would pass for a wrong width below
        for front_end in _extractors(experiment, device):
            for deltas in (False, True):
                features = cls(front_end, stats, deltas, experiment.preprocess)
                if features._gives(width):
                    _say_what_is_assumed(front_end, manifest)
                    return features
        raise InputError(
            f"{manifest.model}: reads {width} dimensions, which its feature settings and CMVN do "
            "not give; run `espst pack` with its own --fbank-config and --cmvn, or --pretrained"
        )

    def _gives(self, width: int) -> bool:
        try:
            return bool(self._trial(1).shape[1] == width)
        except InputError:
            return False

    @property
    def frames_a_second(self) -> float:
        return len(self._trial(2)) - len(self._trial(1))

    def _trial(self, seconds: int) -> Matrix:
        """Return features of the right shape, without running a pretrained encoder."""
        if isinstance(self.front_end, FrozenEncoder):
            shape = FRAMES_A_SECOND * seconds, self.front_end.width
            return self._finished(np.zeros(shape, np.float32))
        return self([Recording(np.tile(_TRIAL.samples, seconds), _TRIAL.rate)])[0]

    def __call__(self, clips: Sequence[Recording]) -> list[Matrix]:
        """Return each clip's (frames, dims). The dither is the same each time."""
        if self.front_end is None:
            return list(map(self.preprocess, clips))
        excerpts = [Excerpt(*clip, np.random.default_rng(0)) for clip in clips]
        return list(map(self._finished, self.front_end.batch(excerpts)))

    def _finished(self, features: Matrix) -> Matrix:
        if self.stats is not None:
            features = cmvn.normalise(features, self.stats, means=True, variances=True)
        return self.preprocess(add_deltas(features) if self.deltas else features)


def _extractors(
    experiment: Experiment, device: torch.device | None
) -> Iterator[FeatureExtractor | None]:
    manifest = experiment.manifest
    if not is_normalised(experiment):
        yield None if experiment.preprocess.takes_sound else WaveformExtractor()
    elif manifest.pretrained:
        name, layers = manifest.pretrained, manifest.pretrained_layers
        is_stored = (experiment.root.is_archive and not is_pinned(name)) or Path(name).is_file()
        encoder = FrozenEncoder.read(Path(name)) if is_stored else FrozenEncoder.fetch(name, layers)
        yield encoder.prepared(device) if device else encoder
    else:
        yield from _filterbanks(manifest)


def _filterbanks(manifest: PackManifest) -> Iterator[FbankExtractor]:
    config, pitch = manifest.fbank_config, manifest.pitch_config
    after = manifest.pitch_postprocess_config
    usual = [FbankOptions(num_mel_bins=bins) for bins in _USUAL_BINS]
    for fbank in [read_config(FbankOptions, config)] if config else usual:
        yield FbankExtractor(fbank)
        yield FbankExtractor(
            fbank,
            read_config(PitchOptions, pitch)
            if pitch
            else PitchOptions(sample_frequency=fbank.sample_frequency),
            read_config(PitchFeatureOptions, after) if after else PitchFeatureOptions(),
        )


def _say_what_is_assumed(front_end: FeatureExtractor | None, manifest: PackManifest) -> None:
    if isinstance(front_end, FbankExtractor) and not manifest.fbank_config:
        logger.info(
            "the model has no fbank.conf, so it gets %d filterbanks%s at 16 kHz, as is usual",
            front_end.fbank.num_mel_bins,
            " and pitch" if front_end.pitch else "",
        )


def duration_prior(experiment: Experiment, features: FeaturePipeline) -> DurationPrior:
    """Measure the validation set, unless the lengths are given."""
    manifest, found = experiment.manifest, DurationPrior()
    if not manifest.typical_seconds and len(frames := _valid_frames(experiment)) >= _ENOUGH:
        found = DurationPrior.of(np.array(frames) / features.frames_a_second)
    typical = manifest.typical_seconds or found.typical
    return DurationPrior(typical, manifest.length_spread or found.spread)


def _valid_frames(experiment: Experiment) -> list[int]:
    if held := RunInputs.beside(experiment.manifest.model):
        return held.valid_frames
    json = experiment.named("valid_json")
    return speech_frames(DataJson.read(json).utterances) if json and json.is_file() else []


def speech_frames(utterances: Utterances) -> list[int]:
    return [u.frames for u in utterances if u.location and u.shape[1:] and u.frames]
