"""The training task for TTS models and the vocoder."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.data.batch import Batch
from espst.models.config import SYNTHESIS, ModelConfig
from espst.tasks.datasets import Datasets
from espst.tasks.fingerprint import model_digests
from espst.tasks.plots import chosen_utterances
from espst.tasks.task import Task
from espst.training.extensions.evaluator import Evaluator
from espst.training.extensions.figure_report import PlotFn
from espst.training.metrics import LOSS, Metric
from espst.training.updater import Updater
from espst.tts.data import read_sets
from espst.tts.durations import DurationTeacher, most_diagonal_head
from espst.tts.loading import CORPUS, load_tts_model, make_tts_model
from espst.tts.model import Loss, Synthesiser, TtsModel
from espst.tts.options import TtsTrainOptions
from espst.tts.plots import sample_plot_fn
from espst.tts.transformer import TransformerTts, head_name

logger = logging.getLogger(__name__)

_UTTERANCES_FOR_THE_HEAD = 50
_POOR_ALIGNMENT = 0.3

_LossOf = Callable[[Batch], Loss]


class TtsTask(Task):
    plot_files = "loss.png", "loss_parts.png", "alpha.png", "att_ws", "spectra", "audio"
    options: TtsTrainOptions
    model: TtsModel

    def __init__(self, options: TtsTrainOptions) -> None:
        super().__init__(options)
        self.data, corpus = read_sets(options)
        self.model = make_tts_model(self.data.dictionary, options.model, corpus)
        self.width = options.model.adim
        self._losses: Sequence[_LossOf | None] = None, None  # for training, and for validation
        if options.teacher:
            self._losses = _fastspeech_losses(self.model, options.teacher, self.data)

    def model_config(self) -> ModelConfig:
        own = {"espst_task": SYNTHESIS, CORPUS: flatten(self.model.corpus)}
        return ModelConfig(self.data.width, self.data.dictionary, flatten(self.options) | own)

    def metrics(self) -> list[Metric]:
        curves = self.model.curves().items()
        return [LOSS, *(Metric(name, "min", plot) for plot, names in curves for name in names)]

    def digests(self) -> dict[str, str]:
        teacher, start = self.options.teacher, self.options.model_init
        models = {"the teacher": teacher, "model-init's model": start}
        spectra = {"the spectra": repr(self.model.corpus.spectrogram)}
        return super().digests() | model_digests(models) | spectra

    def initialise(self) -> None:
        _start(self.model, self.options.model_init)

    def layers(self) -> Sequence[nn.Module]:
        return self.model.layers()

    def make_updater(self, optimizer: Optimizer, **settings: Any) -> Updater:
        return super().make_updater(optimizer, loss_func=self._losses[0], **settings)

    def make_evaluator(self) -> Evaluator:
        batches = self.data.fixed_loader(self.data.valid)
        return Evaluator(batches, self.model, eval_func=self._losses[1])

    def plot_fns(self) -> Sequence[PlotFn]:
        ids, count = self.options.plot_utts, self.options.num_save_samples
        utterances = chosen_utterances(self.data, ids, count)
        return [sample_plot_fn(self.data, self.model, utterances)]


def _load_alike(path: Path, model: TtsModel) -> TtsModel:
    other = load_tts_model(path)
    if other.corpus.spectrogram != model.corpus.spectrogram:
        raise InputError(f"{path}: was trained on other spectra; make these with its spectra.conf")
    readers = (own for own in (model, other) if isinstance(own, Synthesiser))
    if len({tuple(own.dictionary.tokens) for own in readers}) > 1:
        raise InputError(f"{path}: was trained with another dictionary; give that as --dict")
    return other


def _start(model: TtsModel, path: Path | None) -> None:
    if path:
        first = _load_alike(path, model)
        try:
            model.load_state_dict(first.state_dict())
        except RuntimeError:
            raise InputError(
                f"{path}: has another kind, size or number of speakers; give the same config"
            ) from None
        pairs = zip(model.corpus.speakers, first.corpus.speakers, strict=True)
        if renamed := [f"{new} from {old}" for new, old in pairs if new != old]:
            logger.warning("%s has other speakers; voices start as %s", path, first_few(renamed))
    model.begin_training()


def _fastspeech_losses(model: TtsModel, path: Path, data: Datasets) -> tuple[_LossOf, _LossOf]:
    """Return FastSpeech's loss for training, and that for validation."""
    aligner = _load_alike(path, model)
    if not isinstance(aligner, TransformerTts):
        raise InputError(f"{path}: is a {aligner.options.model_module}; give a transformer")
    if aligner.corpus.speakers not in ((), model.corpus.speakers):
        raise InputError(f"{path}: has other speakers; give the same data, and a --speaker-dim")
    # Not the loader's batches, which differ between the processes of a job.
    reader, every = data.reader(data.train), data.train.utterances
    sample = every.take(slice(0, None, -(-len(every) // _UTTERANCES_FOR_THE_HEAD)))
    batches = filter(None, (reader.read([own]).batch for own in sample))
    head, score = most_diagonal_head(aligner, batches)
    name = head_name(head, aligner.options.stacks.aheads)
    found = f"durations are from its {name}, which scores {score:.2f}"
    if score < _POOR_ALIGNMENT:
        logger.warning("%s: %s of 1; train it further, until its attention is sharp", path, found)
    else:
        logger.info("%s: %s of 1", path, found)

    def loss() -> _LossOf:
        teacher = DurationTeacher(aligner, head, model.options.reduction_factor)
        return lambda batch: model(batch, teacher.durations(batch))

    return loss(), loss()
