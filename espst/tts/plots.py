"""Spectrograms, attention plots and audio samples of validation utterances during training.

Samples are generated from the text alone, as in inference, whereas the losses use teacher forcing.
"""

import math
from collections.abc import Iterator, Sequence

from torch import Tensor

from espst.base.writing import safe_file_name
from espst.data.batch import Batch
from espst.data.utterances import Utterance
from espst.tasks.datasets import Datasets
from espst.tasks.plots import attention_figure, spectrogram_plot, visible_tokens
from espst.training.extensions.figure_report import AudioClip, Plot, PlotFn
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer
from espst.tts.model import Synthesiser, SynthesisOutput, TtsModel
from espst.tts.options import SynthesisOptions

_SPEAKING = SynthesisOptions()


def sample_plot_fn(data: Datasets, model: TtsModel, utterances: Sequence[Utterance]) -> PlotFn:
    def plot(trainer: Trainer) -> Iterator[Plot | AudioClip]:
        for utterance in utterances:
            if batch := data.reader(data.valid).read([utterance]).batch:
                with evaluating(model):
                    made = list(_samples(model, trainer.updater.precision.place(batch)))
                yield from made

    return plot


def _samples(model: TtsModel, batch: Batch) -> Iterator[Plot | AudioClip]:
    key, recorded, spectrogram = batch.ids[0], batch.speech.values[0], model.corpus.spectrogram
    if isinstance(model, Synthesiser) and model.can_speak:
        inputs = model.text_input_of(batch)
        spoken = model.synthesise(inputs, _SPEAKING)
        yield _alignment(model, inputs.tokens[0], spoken, key)
        title, linear = "spoken, up to the cap" if spoken.capped else "spoken", spoken.linear
    else:
        mel, speaker = model.spectra.mel(recorded), batch.extras["speaker"].values[0]
        title, linear = "from its mel spectrum", model.convert(mel, speaker)
    decibels = -20 * math.log10(spectrogram.eps)
    panels = {"recorded": recorded, title: linear}
    levels = {name: decibels * panel.cpu().numpy() for name, panel in panels.items()}
    yield spectrogram_plot(levels, key, spectrogram.fs, spectrogram.n_shift)
    yield AudioClip(
        f"audio/{safe_file_name(key)}", model.spectra.griffin_lim(linear, _SPEAKING).wav()
    )


def _alignment(model: Synthesiser, tokens: Tensor, spoken: SynthesisOutput, key: str) -> Plot:
    names = visible_tokens(model.dictionary)
    panels = {name: weights.T.cpu().numpy() for name, weights in spoken.alignment.items()}
    labels = [names[index] for index in tokens.tolist()]
    figure = attention_figure(panels, labels, key, "steps of the decoder")
    return Plot(f"att_ws/{safe_file_name(key)}", figure, dated=True)
