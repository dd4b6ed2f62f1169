"""What validation makes of some utterances: spectrograms, alignments and sound.

A synthesiser speaks from the text alone, as it will in use; its losses have the true frames' help.
"""

import math
from collections.abc import Iterator, Sequence

from torch import Tensor

from espst.base.writing import file_name
from espst.data.batch import Batch
from espst.data.utterances import Utterance
from espst.models.tts.base import Spoken, Synthesiser, TtsModel
from espst.models.tts.options import SpeakingOptions
from espst.tasks.alignment_plots import attention_figure, visible_tokens
from espst.tasks.datasets import Datasets
from espst.tasks.spectrogram_plots import spectrogram_plot
from espst.training.extensions.figure_report import Clip, Painter, Plot
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

_SPEAKING = SpeakingOptions()


def sample_painter(data: Datasets, model: TtsModel, utterances: Sequence[Utterance]) -> Painter:
    def paint(trainer: Trainer) -> Iterator[Plot | Clip]:
        for utterance in utterances:
            if batch := data.reader(data.valid).read([utterance]).batch:
                with evaluating(model):
                    made = list(_samples(model, trainer.updater.precision.place(batch)))
                yield from made

    return paint


def _samples(model: TtsModel, batch: Batch) -> Iterator[Plot | Clip]:
    key, recorded, analysis = batch.ids[0], batch.speech.values[0], model.corpus.analysis
    if isinstance(model, Synthesiser) and model.can_speak:
        prompt = model.prompt_of(batch)
        spoken = model.speak(prompt, _SPEAKING)
        yield _alignment(model, prompt.tokens[0], spoken, key)
        title, linear = "spoken, up to the cap" if spoken.capped else "spoken", spoken.linear
    else:
        mel, speaker = model.spectra.mel(recorded), batch.source.values[0]
        title, linear = "from its mel spectrum", model.convert(mel, speaker)
    decibels = -20 * math.log10(analysis.eps)
    panels = {"recorded": recorded, title: linear}
    levels = {name: decibels * panel.cpu().numpy() for name, panel in panels.items()}
    yield spectrogram_plot(levels, key, analysis.fs, analysis.n_shift)
    yield Clip(f"audio/{file_name(key)}", model.spectra.sound(linear, _SPEAKING).wav())


def _alignment(model: Synthesiser, tokens: Tensor, spoken: Spoken, key: str) -> Plot:
    names = visible_tokens(model.dictionary)
    panels = {name: weights.T.cpu().numpy() for name, weights in spoken.alignment.items()}
    labels = [names[index] for index in tokens.tolist()]
    figure = attention_figure(panels, labels, key, "steps of the decoder")
    return Plot(f"att_ws/{file_name(key)}", figure, dated=True)
