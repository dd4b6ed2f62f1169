"""The task of language modelling."""

import logging
from pathlib import Path

from espst.base.options import flatten
from espst.data.data_json import DataJson
from espst.data.sentences import read_sentences
from espst.models.description import Description
from espst.models.lm import LanguageModel, make_language_model
from espst.tasks.datasets import Datasets, check_size
from espst.tasks.lm_options import LmTrainOptions
from espst.tasks.perplexity import perplexity, perplexity_of
from espst.tasks.task import Identity, Task
from espst.text.dictionary import Dictionary
from espst.training.extension import Extension
from espst.training.extensions.best_model import load_everywhere
from espst.training.extensions.evaluator import Evaluator
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

BEST_MODEL = "rnnlm.model.best"


def make_task(options: LmTrainOptions) -> Task:
    dictionary = Dictionary.read(options.dict)
    model = make_language_model(len(dictionary), options.model)
    train, valid = (_read(path, dictionary) for path in (options.train_label, options.valid_label))
    data = Datasets(
        batches=options.batches, dictionary=dictionary, train=train, valid=valid, width=0
    )
    test = [_Test(data, _read(options.test_label, dictionary), model)] if options.test_label else []
    return Task(
        identity=Identity.of("lm", options, data.digests()),
        description=Description(0, dictionary, flatten(options)),
        model=model,
        width=options.model.att_unit,
        initialise=lambda: None,
        batches=data.training_loader(options.training.run),
        evaluator=Evaluator(data.fixed_loader(valid), model),
        curves={"loss": ["loss"], "ppl": ["ppl"]},
        extensions=[perplexity(), *test],
        best_models={"loss": BEST_MODEL},
    )


def _read(path: Path, dictionary: Dictionary) -> DataJson:
    check_size(data := read_sentences(path, dictionary))
    return data


class _Test(Extension):
    """Reports the best model's perplexity on a test text, when training ends."""

    trigger = None

    def __init__(self, data: Datasets, text: DataJson, model: LanguageModel) -> None:
        self._evaluator = Evaluator(data.fixed_loader(text), model)
        self._model = model
        self._path = text.path

    def finish(self, trainer: Trainer) -> None:
        last = {name: tensor.clone() for name, tensor in self._model.state_dict().items()}
        load_everywhere(self._model, trainer.out / BEST_MODEL)
        with evaluating(self._model):
            nll = self._evaluator.evaluate(trainer)["main/nll"]
        self._model.load_state_dict(last)
        logger.info("%s: test perplexity %.3f", self._path, perplexity_of(nll))
