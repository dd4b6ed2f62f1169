"""Plots of attention, CTC's posteriors and spectrograms, for some validation utterances."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from matplotlib.figure import Figure

from espst.base.errors import InputError, first_few
from espst.base.writing import safe_file_name
from espst.data.batch import Batch
from espst.data.utterances import Utterance
from espst.kaldi.matrices import Matrix
from espst.models.seq2seq import Seq2Seq
from espst.tasks.datasets import Datasets
from espst.tasks.seq2seq_options import ValidationOptions
from espst.text.dictionary import SPACE, Dictionary
from espst.training.extensions.figure_report import Plot, PlotFn
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_MOST_LABELS = 100
_INCHES_PER_LABEL = 0.13
_VISIBLE_POSTERIOR = 0.05
_FAINTEST = 1e-3  # a synthesiser may pass over a token

_RANGE = 70


def visible_tokens(dictionary: Dictionary) -> list[str]:
    return ["\u2423" if token == SPACE else token for token in dictionary.tokens]


def alignment_plot_fns(data: Datasets, model: Seq2Seq, options: ValidationOptions) -> list[PlotFn]:
    tokens, source_tokens = visible_tokens(data.dictionary), visible_tokens(data.transcripts)
    decoder, ctc = model.parts.decoder, model.parts.ctc

    def attention(batch: Batch) -> Figure:
        assert decoder is not None
        inputs, outputs, _ = model.teacher_forcing(batch)
        weights = torch.cat(decoder.source_attention(inputs, model.encode(batch)))
        labels = [tokens[index] for index in outputs[0].tolist()]
        means = weights.float().mean(dim=1).cpu().numpy()
        panels = {f"layer {number}": mean for number, mean in enumerate(means, 1)}
        columns = "encoder frames per layer; mean of the heads"
        return attention_figure(panels, labels, batch.ids[0], columns)

    def posteriors(batch: Batch) -> Figure:
        assert ctc is not None
        log_probs = ctc(model.encode(batch).acoustic.states)[0]
        return ctc_figure(log_probs.exp().cpu().numpy(), source_tokens, batch.ids[0])

    def plot_fn(folder: str, draw: Callable[[Batch], Figure], count: int) -> PlotFn:
        utterances = chosen_utterances(data, options.plot_utts, count)

        def plot(trainer: Trainer) -> Iterator[Plot]:
            for utterance in utterances:
                if batch := data.reader(data.valid).read([utterance]).batch:
                    with evaluating(model):
                        figure = draw(trainer.updater.precision.place(batch))
                    yield Plot(f"{folder}/{safe_file_name(utterance.id)}", figure, dated=True)

        return plot

    return [
        plot_fn("att_ws", attention, 0 if decoder is None else options.num_save_attention),
        plot_fn("ctc_prob", posteriors, 0 if ctc is None else options.num_save_ctc),
    ]


def chosen_utterances(data: Datasets, ids: Sequence[str], count: int) -> list[Utterance]:
    by_id = {utterance.id: utterance for utterance in data.valid.utterances}
    if unknown := [key for key in ids if key not in by_id]:
        raise InputError(f"--plot-utts: {data.valid.path} has no usable {first_few(unknown)}")
    return [by_id[key] for key in ids or list(by_id)[:count]] if count else []


def attention_figure(
    panels: Mapping[str, Matrix], labels: Sequence[str], title: str, columns: str
) -> Figure:
    """Draw weights (tokens, frames) side by side. `columns` says what the frames are.

    They are one image on one pair of axes, since matplotlib's time goes into axes and ticks.
    """
    weights = np.stack(list(panels.values()))
    count, rows, frames = weights.shape
    # Each row is scaled to its own peak, or a spread-out row would be invisible.
    image = np.concatenate(weights / weights.max(axis=2, keepdims=True).clip(_FAINTEST), axis=1)
    step = -(-rows // _MOST_LABELS)
    width, height = 1.6 + max(2.6 * count, 6), 1.2 + max(_INCHES_PER_LABEL * rows / step, 2)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((1.4 / width, 0.6 / height, 1 - 1.6 / width, 1 - 1.05 / height))
    axes.imshow(image, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    axes.vlines(np.arange(1, count) * frames - 0.5, -0.5, rows - 0.5, color="white")
    axes.set_yticks(range(0, rows, step), labels[::step], fontsize=8)
    axes.set_xticks((np.arange(count) + 0.5) * frames, list(panels))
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
