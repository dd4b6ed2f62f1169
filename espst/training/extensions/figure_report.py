"""Save figures and sounds during training, within a share of its time."""

import io
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from espst.base.writing import open_whole
from espst.training.extension import PRIORITY_READER, Extension
from espst.training.extensions.log_report import log_of
from espst.training.extensions.tensorboard import TensorBoard
from espst.training.trainer import Trainer

_SECONDS_ASSUMED = 2.0  # the cost of drawing, until it has been measured


class Plot(NamedTuple):
    """A figure and its path in the output folder, less `.png`. If `dated`, each one is kept."""

    name: str
    figure: Figure
    dated: bool = False


class Clip(NamedTuple):
    """A WAV file's bytes and its path in the output folder, less `.wav`. Each one is kept."""

    name: str
    wav: bytes


Painter = Callable[[Trainer], Iterable[Plot | Clip]]


class FigureReport(Extension):
    """Saves what its painters draw, and always does so at the end of training.

    Args:
        time_share: a turn is skipped while drawing would take more than this share of the time.
            1 draws at every turn.
        board: also receives them.
    """

    trigger = (1, "epoch")
    priority = PRIORITY_READER - 10  # after the log has this iteration's record
    first_rank_only = True

    def __init__(
        self,
        painters: Sequence[Painter],
        time_share: float = 0.01,
        board: TensorBoard | None = None,
    ) -> None:
        self._painters = painters
        self._time_share = time_share
        self._board = board
        self._cost = _SECONDS_ASSUMED
        self._drawn_iteration = 0

    def initialize(self, trainer: Trainer) -> None:
        self._drawn_at = time.monotonic()

    def __call__(self, trainer: Trainer) -> None:
        if self._cost <= self._time_share * (time.monotonic() - self._drawn_at + self._cost):
            self._draw(trainer)

    def finish(self, trainer: Trainer) -> None:
        if self._drawn_iteration != trainer.updater.iteration:
            self._draw(trainer)

    def _draw(self, trainer: Trainer) -> None:
        started = time.monotonic()
        # Labels hold users' text, in which $ is not mathematics and any script may occur.
        with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            for painter in self._painters:
                for made in painter(trainer):
                    if isinstance(made, Clip):
                        self._save_clip(made, trainer)
                    else:
                        self._save_plot(made, trainer)
        self._drawn_iteration, self._drawn_at = trainer.updater.iteration, time.monotonic()
        self._cost = self._drawn_at - started

    def _save_plot(self, plot: Plot, trainer: Trainer) -> None:
        canvas = FigureCanvasAgg(plot.figure)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())
        imsave(png := io.BytesIO(), pixels, format="png", pil_kwargs={"compress_level": 1})
        with open_whole(trainer.out / f"{plot.name}{_date(trainer) * plot.dated}.png") as file:
            file.write(png.getvalue())
        if self._board:
            self._board.add_png(plot.name, png.getvalue(), pixels.shape, trainer.updater.iteration)

    def _save_clip(self, clip: Clip, trainer: Trainer) -> None:
        with open_whole(trainer.out / f"{clip.name}{_date(trainer)}.wav") as file:
            file.write(clip.wav)
        if self._board:
            self._board.add_wav(clip.name, clip.wav, trainer.updater.iteration)


def _date(trainer: Trainer) -> str:
    updater = trainer.updater
    return f".ep.{updater.epoch}" if updater.is_new_epoch else f".iter.{updater.iteration}"


def curves(name: str, y_keys: Sequence[str], x_key: str) -> Painter:
    """Paint values of the log. A value and its `validation/` twin share a colour."""

    def paint(trainer: Trainer) -> Iterator[Plot]:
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
                axes.plot(
                    *zip(*points, strict=True), style, color=f"C{stems.index(stem)}", label=key
                )
        if axes.lines:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
            yield Plot(name, figure)

    return paint


class PlotReport(FigureReport):
    """Plots values from the LogReport into `filename`, a PNG."""

    def __init__(
        self, y_keys: Sequence[str] | str, x_key: str = "iteration", filename: str = "plot.png"
    ) -> None:
        keys = [y_keys] if isinstance(y_keys, str) else y_keys
        super().__init__([curves(filename.removesuffix(".png"), keys, x_key)])
