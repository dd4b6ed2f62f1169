"""Save plots and audio samples during training, within a budget of training time."""

import io
import re
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from espst.base.writing import atomic_open
from espst.tracking.run import TrackedRun
from espst.training.extension import Extension
from espst.training.extensions.log_report import log_of
from espst.training.extensions.trackers import Tracker
from espst.training.metrics import is_curve, plot_of
from espst.training.trainer import PRIORITY_READER, Trainer

_SECONDS_ASSUMED = 2.0  # the cost of drawing, until it has been measured

_NUMBERED_LAYER = re.compile(r".*?\.\d+(?=\.)")


class Plot(NamedTuple):
    """A figure and its path in the output folder, without `.png`.

    Attributes:
        dated: it shows an utterance, and the step is appended to its name.
        arrays: what it shows, for the format `npz`.
    """

    name: str
    figure: Figure
    dated: bool = False
    arrays: Mapping[str, Any] | None = None


class AudioClip(NamedTuple):
    """A WAV file's bytes and its path in the output folder, to which the step is appended."""

    name: str
    wav: bytes


PlotFn = Callable[[Trainer], Iterable[Plot | AudioClip]]


class FigureReport(Extension):
    """Saves the figures and audio that functions yield, on its trigger and when training ends.

    The trainer's trackers receive them too.

    Args:
        time_share: a call is skipped if plotting would exceed this fraction of the time.
            1 never skips.
        examples: functions that show utterances. They are also called in the first epoch.
        formats: further ones beside PNG: "pdf", and "npz" for a plot's arrays.
    """

    trigger = (1, "epoch")
    priority = PRIORITY_READER - 10  # after the log has this iteration's record
    first_rank_only = True

    def __init__(
        self,
        plot_fns: Sequence[PlotFn],
        time_share: float = 0.01,
        examples: Sequence[PlotFn] = (),
        formats: Collection[str] = (),
    ) -> None:
        self._plot_fns, self._examples = [*plot_fns, *examples], examples
        self._time_share, self._formats = time_share, formats
        self._cost = _SECONDS_ASSUMED
        self._drawn_iteration = 0

    def initialize(self, trainer: Trainer) -> None:
        self._drawn_at, self._lacks_first = time.monotonic(), trainer.updater.epoch == 0

    def __call__(self, trainer: Trainer) -> None:
        started = time.monotonic()
        if self._cost <= self._time_share * (started - self._drawn_at + self._cost):
            self._draw(trainer, self._plot_fns)
            self._drawn_iteration, self._drawn_at = trainer.updater.iteration, time.monotonic()
            self._cost = self._drawn_at - started
        elif self._lacks_first:
            self._draw(trainer, self._examples)
        self._lacks_first = False

    def finish(self, trainer: Trainer) -> None:
        if self._drawn_iteration != trainer.updater.iteration:
            self._draw(trainer, self._plot_fns)

    def _draw(self, trainer: Trainer, plot_fns: Sequence[PlotFn]) -> None:
        # Labels hold users' text, in which $ is not mathematics and any script may occur.
        style = {"text.parse_math": False, "pdf.fonttype": 42}  # publishers refuse Type 3 fonts
        with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            for made in (made for plot_fn in plot_fns for made in plot_fn(trainer)):
                if isinstance(made, AudioClip):
                    self._save_clip(made, trainer)
                else:
                    self._save_plot(made, trainer)

    def _save_plot(self, plot: Plot, trainer: Trainer) -> None:
        canvas = FigureCanvasAgg(plot.figure)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())
        imsave(png := io.BytesIO(), pixels, format="png", pil_kwargs={"compress_level": 1})
        stem = f"{plot.name}{_step_suffix(trainer) * plot.dated}"
        with atomic_open(trainer.out / f"{stem}.png") as file:
            file.write(png.getvalue())
        if "pdf" in self._formats:
            with atomic_open(trainer.out / f"{stem}.pdf") as file:
                plot.figure.savefig(file, format="pdf")
        if "npz" in self._formats and plot.arrays:
            with atomic_open(trainer.out / f"{stem}.npz") as file:
                np.savez_compressed(file, **plot.arrays)
        for run in _tracked_runs(trainer, plot.dated):
            run.add_png(plot.name, png.getvalue(), trainer.updater.iteration)

    def _save_clip(self, clip: AudioClip, trainer: Trainer) -> None:
        with atomic_open(trainer.out / f"{clip.name}{_step_suffix(trainer)}.wav") as file:
            file.write(clip.wav)
        for run in _tracked_runs(trainer, True):
            run.add_wav(clip.name, clip.wav, trainer.updater.iteration)


def _tracked_runs(trainer: Trainer, is_sample: bool) -> list[TrackedRun]:
    trackers = (own for own in trainer.get_all_extensions() if isinstance(own, Tracker))
    return [own.run for own in trackers if own.run and (own.samples or not is_sample)]


def _step_suffix(trainer: Trainer) -> str:
    updater = trainer.updater
    return f".ep.{updater.epoch}" if updater.is_new_epoch else f".iter.{updater.iteration}"


def curves(name: str, y_keys: Sequence[str], x_key: str) -> PlotFn:
    """Plot curves from the log. A value and its `validation/` counterpart share a colour."""

    def plot(trainer: Trainer) -> Iterator[Plot]:
        log, updater = log_of(trainer), trainer.updater
        # The log counts whole epochs, which would stack the records within one.
        scale = updater.epoch_detail / max(updater.iteration, 1) if x_key == "epoch" else 1
        x_source = "iteration" if x_key == "epoch" else x_key
        figure = Figure(figsize=(8, 4.5))
        axes = figure.add_axes((0.09, 0.11, 0.88, 0.82), xlabel=x_key, title=name)
        stems = list(dict.fromkeys(key.removeprefix("validation/") for key in y_keys))
        for key in y_keys:
            if points := [(r[x_source] * scale, r[key]) for r in log if key in r]:
                stem = key.removeprefix("validation/")
                style = ".-" if key != stem or len(points) == 1 else "--"
                colour = f"C{stems.index(stem)}"
                axes.plot(*zip(*points, strict=True), style, color=colour, label=key)
        if axes.lines:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
            yield Plot(name, figure)

    return plot


def all_curves(plots: Mapping[str, str]) -> PlotFn:
    """Plot every value in the log by epoch. `plots` names the plots of some keys."""

    def plot(trainer: Trainer) -> Iterator[Plot | AudioClip]:
        logged = dict.fromkeys(key for record in log_of(trainer) for key in record)
        keys: dict[str, list[str]] = {}
        for key in filter(is_curve, {**plots, **logged}):
            keys.setdefault(plots.get(key) or plot_of(key), []).append(key)
        for name, own in keys.items():
            yield from curves(name, own, "epoch")(trainer)

    return plot


class PlotReport(FigureReport):
    """Plots values from the LogReport into `filename`, a PNG."""

    def __init__(
        self, y_keys: Sequence[str] | str, x_key: str = "iteration", filename: str = "plot.png"
    ) -> None:
        keys = [y_keys] if isinstance(y_keys, str) else y_keys
        super().__init__([curves(filename.removesuffix(".png"), keys, x_key)])


def layer_gradients(model: torch.nn.Module) -> dict[str, tuple[float, float]]:
    """Return the mean and the largest absolute gradient of each layer, such as `encoders.3`."""
    layers: dict[str, list[torch.Tensor]] = {}
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            numbered = _NUMBERED_LAYER.match(name)
            layer = numbered[0] if numbered else name.rpartition(".")[0] or name
            layers.setdefault(layer, []).append(parameter.grad.flatten())
    magnitudes = ((layer, torch.cat(parts).abs()) for layer, parts in layers.items())
    return {layer: (float(sizes.mean()), float(sizes.max())) for layer, sizes in magnitudes}


def gradient_flow(trainer: Trainer) -> Iterator[Plot]:
    """Plot the gradients of the latest update, after clipping."""
    layers = layer_gradients(trainer.updater.get_all_models()["main"])
    # An overflowed or empty gradient has no place on a logarithmic axis.
    layers = {name: sizes for name, sizes in layers.items() if 0 < sizes[0] < float("inf")}
    if not layers:
        return
    height = 1.1 + 0.2 * len(layers)
    figure = Figure(figsize=(8, height))
    axes = figure.add_axes((0.27, 0.55 / height, 0.7, 1 - 0.95 / height), xscale="log")
    means, peaks = zip(*layers.values(), strict=True)
    axes.barh(list(layers), peaks, color="lightsteelblue", label="largest")
    axes.barh(list(layers), means, color="C0", label="mean")
    axes.set(title=f"gradient flow at iteration {trainer.updater.iteration}", xlabel="|gradient|")
    axes.set(xlim=(min(means) / 5, max(peaks) * 10), ylim=(len(layers) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:.0e}")  # the default formatter uses mathtext
    axes.minorticks_off()
    axes.tick_params(labelsize="small")
    axes.legend(loc="upper right", fontsize="small")
    yield Plot("grad_flow", figure)
