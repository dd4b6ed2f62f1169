"""Spectrograms of some validation utterances: clean, noisy and enhanced."""

from collections.abc import Iterator, Mapping

import torch
from matplotlib.figure import Figure

from espst.base.writing import file_name
from espst.kaldi.matrices import Matrix
from espst.models.enhancement.enhancer import Enhancer
from espst.models.enhancement.spectra import HOP, RATE, log_power
from espst.scoring.sound_quality import si_sdr
from espst.tasks.enhancement.pairs import Pairs, noisy_and_clean
from espst.training.extensions.figure_report import Painter, Plot
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_DECIBELS = 4.343  # in a unit of the natural logarithm of power
_RANGE = 70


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
            yield Plot(
                f"spectra/{file_name(utterance.id)}", _figure(panels, utterance.id), dated=True
            )

    return paint


def _figure(panels: Mapping[str, Matrix], title: str) -> Figure:
    """Draw levels (frames, bins) in dB side by side, on one scale."""
    figure = Figure(figsize=(12, 3.4))
    figure.subplots_adjust(0.05, 0.14, 0.99, 0.82, wspace=0.05)
    figure.suptitle(title, fontsize=10)
    top, row = max(panel.max() for panel in panels.values()), figure.subplots(1, 3, sharey=True)
    for axes, (name, panel) in zip(row, panels.items(), strict=True):
        extent = 0, len(panel) * HOP / RATE, 0, RATE / 2000
        axes.imshow(
            panel.T,
            "magma",
            aspect="auto",
            origin="lower",
            extent=extent,
            vmin=top - _RANGE,
            vmax=top,
        )
        axes.set(title=name, xlabel="seconds")
    row[0].set_ylabel("kHz")
    return figure
