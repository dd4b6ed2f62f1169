"""Plot several spectrograms of one utterance."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from espst.base.writing import file_name
from espst.kaldi.matrices import Matrix
from espst.training.extensions.figure_report import Plot

_RANGE = 70


def spectrogram_plot(panels: Mapping[str, Matrix], key: str, rate: int, shift: int) -> Plot:
    """Draw levels (frames, bins) in dB side by side, on one scale. `shift` is in samples."""
    figure = Figure(figsize=(12, 3.4))
    figure.subplots_adjust(0.05, 0.14, 0.99, 0.82, wspace=0.05)
    figure.suptitle(key, fontsize=10)
    top = max(panel.max() for panel in panels.values())
    row = figure.subplots(1, len(panels), sharey=True)
    for axes, (name, panel) in zip(row, panels.items(), strict=True):
        extent = 0, len(panel) * shift / rate, 0, rate / 2000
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
    return Plot(f"spectra/{file_name(key)}", figure, dated=True)
