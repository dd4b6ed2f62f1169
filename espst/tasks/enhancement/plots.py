"""Spectrograms of some validation utterances: clean, noisy and enhanced."""

from collections.abc import Iterator

import torch

from espst.models.enhancement.enhancer import Enhancer
from espst.models.enhancement.spectra import HOP, RATE, log_power
from espst.scoring.sound_quality import si_sdr
from espst.tasks.enhancement.pairs import Pairs, noisy_and_clean
from espst.tasks.spectrogram_plots import spectrogram_plot
from espst.training.extensions.figure_report import Painter, Plot
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_DECIBELS = 4.343  # in a unit of the natural logarithm of power


def spectrogram_painter(data: Pairs, enhancer: Enhancer, count: int) -> Painter:
    def paint(trainer: Trainer) -> Iterator[Plot]:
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

    return paint
