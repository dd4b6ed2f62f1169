"""Learning curves, with the runs overlaid. The page draws the legend, which holds their names."""

import io
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from espst.report.runs import PARTS, Run
from espst.tasks.history import Log
from espst.training.metrics import Metric

# Okabe and Ito's, which most colour-blind readers can tell apart.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
# A value's title, and its factor.
_VALUES = {
    "loss": ("Loss", 1),
    "acc": ("Token accuracy (%)", 100),
    "bleu": ("BLEU", 1),
    "cer_ctc": ("Character error rate of CTC (%)", 100),
    "cer": ("Character error rate (%)", 100),
    "wer": ("Word error rate (%)", 100),
    "si_sdr": ("SI-SDR (dB)", 1),
    "ppl": ("Perplexity", 1),
}
_VALIDATION = "validation/main/"
_WIDE_RANGE = 10
_SHORT_RECORD = 0.25  # of the longest
_Point = tuple[float, float]
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "font.size": 9,
    "svg.hashsalt": "espst",  # for the same page each time
}


class Chart(NamedTuple):
    title: str
    svg: bytes


def colour(run: int) -> str:
    return _COLOURS[run % len(_COLOURS)]


def charts(runs: Sequence[Run]) -> dict[str, list[Chart]]:
    """Return them under the name of the part of the model that was trained."""
    found = {}
    for part, heading in PARTS.items():
        logs = [(i, t.log) for i, run in enumerate(runs) for t in run.trainings if t.part == part]
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            found[heading] = [chart for name in _names(logs) if (chart := _chart(name, logs))]
    return {heading: own for heading, own in found.items() if own}


def _names(logs: Sequence[tuple[int, Log]]) -> list[str]:
    """Add any other value of validation, such as a user's own, but not the parts of the loss."""
    keys = sorted({key for _, log in logs for record in log for key in record})
    names = (key.removeprefix(_VALIDATION) for key in keys if key.startswith(_VALIDATION))
    return list(
        dict.fromkeys([*_VALUES, *(n for n in names if not n.startswith(("loss_", "acc_")))])
    )


def _chart(name: str, logs: Sequence[tuple[int, Log]]) -> Chart | None:
    (title, factor), metric = _VALUES.get(name, (name, 1)), Metric.named(name)
    figure = Figure(figsize=(3.7, 2.5), layout="constrained")
    axes = figure.add_subplot(xlabel="epoch")
    for run, log in logs:
        for key, is_valid in ((metric.training_key, False), (metric.validation_key, True)):
            pairs = zip(_epochs(log), log, strict=True)
            points = [(x, factor * r[key]) for x, r in pairs if math.isfinite(r.get(key, math.nan))]
            points = points if is_valid else _pool_short_records(points)
            style = ".-" if is_valid else "--" if len(points) > 1 else "x"
            if points:
                axes.plot(*zip(*points, strict=True), style, color=colour(run), linewidth=1.3)
    if not axes.lines:
        return None
    _scale(axes, may_be_logarithmic=name in ("loss", "ppl"))
    figure.savefig(svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return Chart(title, svg.getvalue())


def _epochs(log: Log) -> list[float]:
    """The log counts whole epochs, which would stack the records within one."""
    steps = [r["iteration"] / r["epoch"] for r in log if r["epoch"] > 0 and r["iteration"] > 0]
    an_epoch = min(steps, default=max((r["iteration"] for r in log), default=0) + 1)
    return [record["iteration"] / an_epoch for record in log]


def _pool_short_records(points: Sequence[_Point]) -> list[_Point]:
    """A record of the few batches at an epoch's end would be a spike, so it joins the last one."""
    spans = [after - before for before, after in pairwise([0, *(x for x, _ in points)])]
    shortest, pooled = _SHORT_RECORD * max(spans, default=0), list[tuple[float, float, float]]()
    for (x, mean), span in zip(points, spans, strict=True):
        if pooled and 0 < span < shortest:
            _, earlier, weight = pooled.pop()
            pooled.append((x, (earlier * weight + mean * span) / (weight + span), weight + span))
        else:
            pooled.append((x, mean, span))
    return [(x, mean) for x, mean, _ in pooled]


def _scale(axes: Axes, may_be_logarithmic: bool) -> None:
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    low, high = axes.dataLim.intervaly
    if may_be_logarithmic and 0 < _WIDE_RANGE * low < high:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
