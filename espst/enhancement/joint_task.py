"""The training task for an ASR or ST model with a jointly trained enhancement front end."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from espst.audio.preprocess import Preprocess, Waveform
from espst.audio.specaugment import Augmentation, FreqMask, TimeMask
from espst.base.errors import InputError
from espst.base.options import flatten
from espst.devices.precision import Precision
from espst.enhancement.adversary import Adversary, updater_class
from espst.enhancement.joint_loss import JointLoss
from espst.enhancement.options import JointTrainOptions
from espst.enhancement.pairs import PairedDatasets, noisy_and_clean
from espst.enhancement.task import read_fbank, spectrogram_plot_fn, start_enhancer
from espst.models.config import ModelConfig
from espst.models.front_end.joint import FRONT_END, EnhancingFrontEnd, attach
from espst.models.seq2seq import Seq2Seq
from espst.models.transfer import transfer_whole
from espst.tasks.datasets import Datasets
from espst.tasks.fingerprint import model_digests
from espst.tasks.seq2seq import Seq2SeqTask
from espst.tasks.task import Extensions
from espst.training.extension import Extension
from espst.training.extensions.figure_report import PlotFn
from espst.training.randomness import evaluating
from espst.training.trainer import PRIORITY_WRITER, Trainer
from espst.training.updater import Updater

_CMVN_UTTERANCES, _CMVN_BATCH = 192, 8


class JointTask(Seq2SeqTask):
    plot_files = (*Seq2SeqTask.plot_files, "spectra")
    options: JointTrainOptions

    def __init__(self, options: JointTrainOptions) -> None:
        own = options.joint.enhancement
        self._fbank = read_fbank(own.fbank_config)
        self._front_end = front_end = EnhancingFrontEnd(own.enhancer, self._fbank)
        front_end.filterbank.requires_grad_(options.joint.train_fbank)
        super().__init__(options)
        self._adversary = Adversary.of(own.adversary, front_end.enhancer, front_end.filterbank)
        self._cmvn = _Cmvn(front_end, self.data)

    def read_data(self) -> Datasets:
        options = self.options
        plain = Datasets.read(options.data, speech=True, discrete=False)
        self._preprocessing_digest = plain.digest_of_preprocessing()
        steps, self._front_end.augmentations = _split_preprocessing(
            plain.preprocess, options.data.preprocess_conf
        )
        return PairedDatasets.of(replace(plain, preprocess=steps), options.joint.enhancement.pairs)

    def make_model(self, data: Datasets) -> Seq2Seq:
        model = super().make_model(replace(data, width=self._front_end.width))
        assert isinstance(model.parts.encoder, nn.Module)
        self._encoder = model.parts.encoder
        attach(self._front_end, model)
        return model

    def model_config(self) -> ModelConfig:
        config = super().model_config()
        return replace(config, arguments={**config.arguments, FRONT_END: flatten(self._fbank)})

    def digests(self) -> dict[str, str]:
        starts = {
            "enhancer-init's model": self.options.joint.enhancement.enhancer_init,
            "recogniser-init's model": self.options.joint.recogniser_init,
        }
        own = {"the filterbank": repr(self._fbank), "the preprocessing": self._preprocessing_digest}
        return super().digests() | model_digests(starts) | own

    def initialise(self) -> None:
        joint = self.options.joint
        if joint.recogniser_init:
            transfer_whole(self.model, self.model_config(), joint.recogniser_init, but=FRONT_END)
        start_enhancer(self._front_end.enhancer, joint.enhancement.enhancer_init)
        super().initialise()
        self._cmvn.estimate()

    def make_updater(self, optimizer: Optimizer, **settings: Any) -> Updater:
        model, adversary = self.model, self._adversary
        loss = JointLoss(model, self._front_end, self._encoder, self.options.joint, adversary)
        return updater_class(adversary)(self.batches, optimizer, model, loss_func=loss, **settings)

    def before_validation(self) -> Extensions:
        return [self._cmvn]

    def plot_fns(self) -> Sequence[PlotFn]:
        enhancer, count = self._front_end.enhancer, self.options.joint.enhancement.num_save_spectra
        own = [spectrogram_plot_fn(self.data, enhancer, count)] if enhancer else []
        return [*super().plot_fns(), *own]


def _split_preprocessing(
    preprocess: Preprocess, path: Path | None
) -> tuple[Preprocess, list[Augmentation]]:
    """Split off SpecAugment, to run after the front end. Masks use 0, the mean after CMVN."""
    reading = preprocess.without_augmentation()
    if not all(isinstance(step, Waveform) for step in reading):
        raise InputError(
            f"{path}: the model makes its own features; keep only SpecAugment and waveform"
        )
    augmentations = [
        replace(step, replace_with_zero=True) if isinstance(step, FreqMask | TimeMask) else step
        for step in preprocess.steps
        if isinstance(step, Augmentation)
    ]
    warps_first = sorted(augmentations, key=lambda step: isinstance(step, FreqMask | TimeMask))
    return Preprocess(reading), warps_first


class _Cmvn(Extension):
    """Re-estimates the CMVN of the enhanced features on a fixed sample of the training set."""

    priority = PRIORITY_WRITER  # the evaluator's priority; added earlier, this runs first
    name = "cmvn"

    def __init__(self, front_end: EnhancingFrontEnd, data: Datasets) -> None:
        self._front_end, self._reader = front_end, data.reader(data.train)
        step = -(-len(data.train.utterances) // _CMVN_UTTERANCES)
        sample = data.train.utterances.take(slice(0, None, step))
        self._sample = sorted(sample, key=lambda u: u.frames)

    def __call__(self, trainer: Trainer) -> None:
        self.estimate()

    def estimate(self) -> None:
        starts, mean = range(0, len(self._sample), _CMVN_BATCH), self._front_end.mean
        loaded = (self._reader.read(self._sample[s : s + _CMVN_BATCH]).batch for s in starts)
        precision = Precision(mean.device, str(mean.dtype).removeprefix("torch."))
        with evaluating(self._front_end):
            sounds = (noisy_and_clean(precision.place(batch))[0] for batch in loaded if batch)
            self._front_end.estimate_cmvn(sounds)
