"""The task that trains an enhancer alone, and the helpers that joint training shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from espst.audio.fbank import FbankOptions
from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.options import flatten
from espst.data.batch import Batch, BatchReader
from espst.enhancement.adversary import Adversary, updater_class
from espst.enhancement.enhance import load_enhancer
from espst.enhancement.options import EnhTrainOptions
from espst.enhancement.pairs import PairedDatasets, noisy_and_clean, read_waveforms
from espst.enhancement.scores import si_sdr
from espst.kaldi.config import read_config
from espst.models.config import ENHANCEMENT, ModelConfig
from espst.models.front_end.enhancer import Enhancer
from espst.models.front_end.filterbank import Filterbank, check_differentiable
from espst.models.front_end.stft import HOP, RATE, ROW, log_power
from espst.tasks.datasets import Datasets
from espst.tasks.fingerprint import model_digests
from espst.tasks.plots import spectrogram_plot
from espst.tasks.task import Task
from espst.text.dictionary import Dictionary
from espst.training.extensions.evaluator import Evaluator
from espst.training.extensions.figure_report import Plot, PlotFn
from espst.training.metrics import LOSS, Metric
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer
from espst.training.updater import Updater

SI_SDR = Metric.named("si_sdr")

_DECIBELS = 4.343  # dB per unit of natural-log power


class EnhancementTask(Task):
    plot_files = "loss.png", "si_sdr.png", "spectra"
    options: EnhTrainOptions
    model: Enhancer

    def __init__(self, options: EnhTrainOptions) -> None:
        super().__init__(options)
        own, data = options.enhancement, _read(options)
        self.model, self.width = Enhancer(own.enhancer), own.enhancer.enhancer_units
        self._fbank = read_fbank(own.fbank_config)
        filterbank = Filterbank(self._fbank)
        self.data = data.long_enough(-(-filterbank.samples_for(1) // ROW))
        self.data.try_features()
        self._losses = _Losses(self.model, Adversary.of(own.adversary, self.model, filterbank))

    def model_config(self) -> ModelConfig:
        arguments = flatten(self.options) | {"espst_task": ENHANCEMENT}
        return ModelConfig(ROW, self.data.dictionary, arguments)

    def metrics(self) -> list[Metric]:
        return [LOSS, SI_SDR]

    def digests(self) -> dict[str, str]:
        start = model_digests({"enhancer-init's model": self.options.enhancement.enhancer_init})
        return super().digests() | start | {"the filterbank": repr(self._fbank)}

    def initialise(self) -> None:
        start_enhancer(self.model, self.options.enhancement.enhancer_init)

    def make_updater(self, optimizer: Optimizer, **settings: Any) -> Updater:
        kind, loss = updater_class(self._losses.adversary), self._losses.training
        return kind(self.batches, optimizer, self.model, loss_func=loss, **settings)

    def make_evaluator(self) -> Evaluator:
        batches = self.data.fixed_loader(self.data.valid)
        return Evaluator(batches, self.model, eval_func=self._losses.validation)

    def plot_fns(self) -> Sequence[PlotFn]:
        count = self.options.enhancement.num_save_spectra
        return [spectrogram_plot_fn(self.data, self.model, count)]


def _read(options: EnhTrainOptions) -> PairedDatasets:
    train, valid = read_waveforms(options.train_data), read_waveforms(options.valid_data)
    limit = options.limits.max_frames
    first = BatchReader(valid.path, Preprocess(), max_frames=limit).features(valid.utterances[0])
    data = Datasets(
        batches=options.batches,
        dictionary=Dictionary.from_units([]),
        train=train,
        valid=valid,
        width=first.shape[1],
        max_frames=limit,
    )
    return PairedDatasets.of(data, options.enhancement.pairs)


@dataclass(frozen=True)
class _Losses:
    """The enhancer's losses. Validation omits the GAN term, as the discriminator keeps changing."""

    enhancer: Enhancer
    adversary: Adversary | None

    def training(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        noisy, clean = noisy_and_clean(batch)
        enhanced = self.enhancer(noisy)
        loss = enhanced.loss(clean.spectrum()).mean()
        if self.adversary is None:
            return loss, {}
        gan_loss = self.adversary.enhancer_loss(enhanced).mean()
        total = loss + self.adversary.options.gan_weight * gan_loss
        return total, {"loss_mask": loss, "loss_gan": gan_loss}

    def validation(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        noisy, clean = noisy_and_clean(batch)
        enhanced = self.enhancer(noisy)
        sides = (sound.samples.cpu().numpy() for sound in (enhanced.sound(), clean))
        rows = zip(*sides, clean.lengths.tolist(), strict=True)
        ratios = [si_sdr(estimate[:n], target[:n]) for estimate, target, n in rows]
        return enhanced.loss(clean.spectrum()).mean(), {"si_sdr": torch.tensor(ratios).mean()}


def read_fbank(path: Path | None) -> FbankOptions:
    options = read_config(FbankOptions, path) if path else FbankOptions(num_mel_bins=80)
    check_differentiable(options, path)
    return options


def start_enhancer(enhancer: Enhancer | None, path: Path | None) -> None:
    if enhancer is None or path is None:
        return
    try:
        enhancer.load_state_dict(load_enhancer(path).state_dict())
    except RuntimeError:
        raise InputError(
            f"{path}: its enhancer has another size; give the same enhancer-layers and -units"
        ) from None


def spectrogram_plot_fn(data: Datasets, enhancer: Enhancer, count: int) -> PlotFn:
    def plot(trainer: Trainer) -> Iterator[Plot]:
        for utterance in data.valid.utterances.take(slice(count)):
            if not (batch := data.reader(data.valid).read([utterance]).batch):
                continue
            noisy, clean = noisy_and_clean(trainer.updater.precision.place(batch))
            with evaluating(enhancer):
                sounds = {"noisy": noisy, "enhanced": enhancer(noisy).sound()}
            reference = clean.samples[0].cpu().numpy()
            titled = {"clean": clean} | {
                f"{name}: SI-SDR {si_sdr(sound.samples[0].cpu().numpy(), reference):.1f} dB": sound
                for name, sound in sounds.items()
            }
            levels = torch.cat([log_power(sound.spectrum()) for sound in titled.values()])
            panels = dict(zip(titled, _DECIBELS * levels.cpu().numpy(), strict=True))
            yield spectrogram_plot(panels, utterance.id, RATE, HOP)

    return plot
