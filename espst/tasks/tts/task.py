"""The task of synthesis."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path

from espst.base.errors import InputError, first_few
from espst.base.options import flatten
from espst.data.batch import Batch
from espst.models.description import SYNTHESIS, Description
from espst.models.tts.base import Loss, Synthesiser, TtsModel
from espst.models.tts.durations import Teacher, most_diagonal_head
from espst.models.tts.trained import CORPUS, load_model, make_model
from espst.models.tts.transformer import TransformerTts, head_name
from espst.tasks.alignment_plots import chosen_utterances
from espst.tasks.datasets import Datasets
from espst.tasks.history import BEST_MODELS
from espst.tasks.task import Identity, Task, model_digests
from espst.tasks.tts.data import read_sets
from espst.tasks.tts.options import TtsTrainOptions
from espst.tasks.tts.samples import sample_painter
from espst.training.extensions.evaluator import Evaluator
from espst.training.updater import Updater

logger = logging.getLogger(__name__)

_UTTERANCES_FOR_THE_HEAD = 50
_POOR_ALIGNMENT = 0.3

_LossOf = Callable[[Batch], Loss]


def make_task(options: TtsTrainOptions) -> Task:
    data, corpus = read_sets(options)
    model = make_model(data.dictionary, options.model, corpus)
    teacher = options.teacher
    training, validation = _taught(model, teacher, data) if teacher else (None, None)
    models = {"the teacher": teacher, "model-init's model": options.model_init}
    digests = data.digests() | model_digests(models) | {"the spectra": repr(corpus.analysis)}
    arguments = flatten(options) | {"espst_task": SYNTHESIS, CORPUS: flatten(corpus)}
    spoken = chosen_utterances(data, options.plot_utts, options.num_save_samples)
    return Task(
        identity=Identity.of(SYNTHESIS, options, digests),
        description=Description(data.width, data.dictionary, arguments),
        model=model,
        width=options.model.adim,
        layers=model.layers(),
        initialise=lambda: _start(model, options.model_init),
        batches=data.training_loader(options.training.run),
        updater=functools.partial(Updater, loss_func=training),
        evaluator=Evaluator(data.fixed_loader(data.valid), model, eval_func=validation),
        curves={"loss": ["loss"], **model.curves()},
        painters=[sample_painter(data, model, spoken)],
        best_models={"loss": BEST_MODELS["loss"]},
    )


def _load_alike(path: Path, model: TtsModel) -> TtsModel:
    other = load_model(path)
    if other.corpus.analysis != model.corpus.analysis:
        raise InputError(
            f"{path}: was trained on other spectra; make these with the same spectra.conf"
        )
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


def _taught(model: TtsModel, path: Path, data: Datasets) -> tuple[_LossOf, _LossOf]:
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
        teacher = Teacher(aligner, head, model.options.reduction_factor)
        return lambda batch: model(batch, teacher.durations(batch))

    return loss(), loss()
