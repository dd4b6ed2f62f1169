"""Plots of attention, CTC's posteriors and spectrograms, for some validation utterances."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from espst.base.errors import InputError, first_few
from espst.base.writing import safe_file_name
from espst.data.batch import Batch
from espst.data.utterances import Utterance
from espst.kaldi.matrices import Matrix
from espst.models.seq2seq import Seq2Seq
from espst.nets.attention import recording
from espst.tasks.datasets import Datasets
from espst.tasks.seq2seq_options import ValidationOptions
from espst.text.dictionary import SPACE, Dictionary
from espst.training.extensions.figure_report import Plot, PlotFn
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_MOST_LABELS, _FRAME_LABELS = 100, 20
_INCHES_PER_LABEL = 0.13
_VISIBLE_POSTERIOR = 0.05
_FAINTEST = 1e-3  # a synthesiser may pass over a token
_RANGE = 70
_SELF_ATTENTION = re.compile(
    r"(?P<kind>encoder(_upper)?|decoder)\.(en|de)coders\.(?P<index>\d+)\.self_attn"
)


def visible_tokens(dictionary: Dictionary) -> list[str]:
    return ["\u2423" if token == SPACE else token for token in dictionary.tokens]


def alignment_plot_fns(data: Datasets, model: Seq2Seq, options: ValidationOptions) -> list[PlotFn]:
    tokens, source_tokens = visible_tokens(data.dictionary), visible_tokens(data.transcripts)

    def attention(batch: Batch) -> Iterator[Plot]:
        for kind, (layers, rows) in _attention_weights(
            model, batch, options.plot_attention
        ).items():
            labels = [tokens[index] for index in rows]
            yield from _attention_plots(batch.ids[0], kind, layers, labels, options.plot_heads)

    def posteriors(batch: Batch) -> Iterator[Plot]:
        assert model.parts.ctc is not None
        values = model.parts.ctc(model.encode(batch).acoustic.states)[0].exp().cpu().numpy()
        figure, name = ctc_figure(values, source_tokens, batch.ids[0]), safe_file_name(batch.ids[0])
        arrays = {"posteriors": values, "tokens": source_tokens}
        yield Plot(f"ctc_prob/{name}", figure, True, arrays)

    def plot_fn(draw: Callable[[Batch], Iterator[Plot]], count: int) -> PlotFn:
        utterances = chosen_utterances(data, options.plot_utts, count)

        def plot(trainer: Trainer) -> Iterator[Plot]:
            for utterance in utterances:
                if batch := data.reader(data.valid).read([utterance]).batch:
                    with evaluating(model):
                        plots = list(draw(trainer.updater.precision.place(batch)))
                    yield from plots

        return plot

    return [
        plot_fn(attention, options.num_save_attention),
        plot_fn(posteriors, 0 if model.parts.ctc is None else options.num_save_ctc),
    ]


def _attention_weights(
    model: Seq2Seq, batch: Batch, kinds: Sequence[str]
) -> dict[str, tuple[dict[str, Matrix], list[int]]]:
    """Return each kind's weights (heads, rows, columns) by layer, and any tokens of their rows."""
    decoder, (inputs, outputs, _) = model.parts.decoder, model.teacher_forcing(batch)
    with recording(model) as recorded:
        encoded = model.encode(batch)
        source = decoder.source_attention(inputs, encoded) if decoder is not None else []
    layers = {"source": {f"layer {number}": own for number, own in enumerate(source, 1)}}
    for name, weights in recorded.items():
        if weights and (part := _SELF_ATTENTION.fullmatch(name)):
            layers.setdefault(part["kind"], {})[f"layer {int(part['index']) + 1}"] = weights[0]
    return {
        kind: (
            {name: weights[0].float().cpu().numpy() for name, weights in own.items()},
            [] if kind.startswith("encoder") else outputs[0].tolist(),
        )
        for kind, own in layers.items()
        if own and kind.partition("_")[0] in kinds
    }


def _attention_plots(
    key: str, kind: str, layers: Mapping[str, Matrix], labels: Sequence[str], by_head: bool
) -> Iterator[Plot]:
    """Yield the layers' means over their heads, and if asked each layer's heads."""
    is_source = kind == "source"
    stem = f"att_ws/{safe_file_name(key)}" + f".{kind}" * (not is_source)
    title = key + f", self-attention of the {kind.replace('_', ' ')}" * (not is_source)
    columns = "tokens" if labels and not is_source else "encoder frames"
    means = {name: weights.mean(axis=0) for name, weights in layers.items()}
    figure = attention_figure(means, labels, title, f"{columns} per layer; mean of the heads")
    yield Plot(stem, figure, True, {"weights": np.stack([*layers.values()]), "tokens": labels})
    for name, weights in layers.items() if by_head else ():
        heads = {f"head {number}": own for number, own in enumerate(weights, 1)}
        figure = attention_figure(heads, labels, f"{title}, {name}", f"{columns} per head")
        yield Plot(f"{stem}.{name.replace(' ', '')}", figure, dated=True)


def chosen_utterances(data: Datasets, ids: Sequence[str], count: int) -> list[Utterance]:
    by_id = {utterance.id: utterance for utterance in data.valid.utterances}
    if unknown := [key for key in ids if key not in by_id]:
        raise InputError(f"--plot-utts: {data.valid.path} has no usable {first_few(unknown)}")
    return [by_id[key] for key in ids or list(by_id)[:count]] if count else []


def attention_figure(
    panels: Mapping[str, Matrix], labels: Sequence[str], title: str, columns: str
) -> Figure:
    """Draw weights (tokens, frames) side by side. `columns` says what the frames are.

    Without `labels`, the rows are frames too.

    They are one image on one pair of axes, since matplotlib's time goes into axes and ticks.
    """
    weights = np.stack(list(panels.values()))
    count, rows, frames = weights.shape
    # Each row is scaled to its own peak, or a spread-out row would be invisible.
    image = np.concatenate(weights / weights.max(axis=2, keepdims=True).clip(_FAINTEST), axis=1)
    step = -(-rows // (_MOST_LABELS if labels else _FRAME_LABELS))
    labels = labels or list(map(str, range(rows)))
    width, height = 1.6 + max(2.6 * count, 6), 1.2 + max(_INCHES_PER_LABEL * rows / step, 2)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((1.4 / width, 0.6 / height, 1 - 1.6 / width, 1 - 1.05 / height))
    axes.imshow(image, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    axes.vlines(np.arange(1, count) * frames - 0.5, -0.5, rows - 0.5, color="white")
    axes.set_yticks(range(0, rows, step), labels[::step], fontsize=8)
    axes.set_xticks((np.arange(count) + 0.5) * frames - 0.5, list(panels))
    axes.tick_params(length=0)
    axes.set_xlabel(f"{frames} {columns}, rows scaled to their peak")
    axes.set_title(title, fontsize=10, y=1)
    return figure


def ctc_figure(posteriors: Matrix, tokens: Sequence[str], title: str) -> Figure:
    """Draw posteriors (frames, vocabulary), naming the token of each spike."""
    figure = Figure(figsize=(min(max(8, len(posteriors) / 9), 30), 3.4))
    axes = figure.add_axes((0.07, 0.14, 0.91, 0.74), xlabel="encoder frame", ylabel="CTC posterior")
    axes.plot(posteriors[:, 0], ":", color="grey", label="blank")
    others = posteriors[:, 1:]
    axes.plot(others[:, others.max(axis=0) >= min(_VISIBLE_POSTERIOR, others.max())], linewidth=1)
    best = posteriors.argmax(axis=1)
    for frame in np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0)).tolist():
        axes.text(frame, 1.03, tokens[best[frame]], fontsize=8, rotation=60, rotation_mode="anchor")
    axes.set(ylim=(0, 1.4), yticks=(0, 0.5, 1), xlim=(-1, len(posteriors)))
    axes.legend(loc="lower right", fontsize="small")
    axes.set_title(title, fontsize=10, y=1)
    return figure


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
    return Plot(f"spectra/{safe_file_name(key)}", figure, dated=True)
