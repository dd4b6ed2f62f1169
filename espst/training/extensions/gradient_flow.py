"""A picture of how much gradient reaches each layer."""

import re
from collections.abc import Iterator

import torch
from matplotlib.figure import Figure

from espst.training.extensions.figure_report import Plot
from espst.training.trainer import Trainer

_NUMBERED_LAYER = re.compile(r".*?\.\d+(?=\.)")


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
    """Paint the gradients of the latest update, after clipping."""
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
    axes.xaxis.set_major_formatter("{x:.0e}")  # the default writes mathematics
    axes.minorticks_off()
    axes.tick_params(labelsize="small")
    axes.legend(loc="upper right", fontsize="small")
    yield Plot("grad_flow", figure)
