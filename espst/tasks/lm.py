"""The task of language modelling."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from espst.base.options import flatten
from espst.data.data_json import DataJson
from espst.data.sentences import read_sentences
from espst.models.config import ModelConfig
from espst.models.lm import LanguageModel, make_language_model
from espst.tasks.datasets import Datasets, check_size
from espst.tasks.extensions import perplexity, perplexity_of
from espst.tasks.lm_options import LmTrainOptions
from espst.tasks.task import Extensions, Task
from espst.text.dictionary import Dictionary
from espst.training.extension import Extension
from espst.training.extensions.best_model import load_on_all_processes
from espst.training.extensions.evaluator import Evaluator
from espst.training.metrics import LOSS, Metric
from espst.training.randomness import evaluating
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

BEST_MODEL = "rnnlm.model.best"


class LmTask(Task):
    best_models: ClassVar[Mapping[Metric, str]] = {LOSS: BEST_MODEL}
    plot_files = "loss.png", "ppl.png"
    options: LmTrainOptions
    model: LanguageModel

    def __init__(self, options: LmTrainOptions) -> None:
        super().__init__(options)
        dictionary = Dictionary.read(options.dict)
        self.model = make_language_model(len(dictionary), options.model)
        self.width = options.model.att_unit
        train, valid = (_read(p, dictionary) for p in (options.train_label, options.valid_label))
        self.data = Datasets(
            batches=options.batches, dictionary=dictionary, train=train, valid=valid, width=0
        )

    def model_config(self) -> ModelConfig:
        return ModelConfig(0, self.data.dictionary, flatten(self.options))

    def metrics(self) -> list[Metric]:
        return [LOSS, Metric.named("ppl")]

    def extensions(self) -> Extensions:
        if not (path := self.options.test_label):
            return [perplexity()]
        test = _read(path, self.data.dictionary)
        return [perplexity(), _TestPerplexity(self.data, test, self.model)]


def _read(path: Path, dictionary: Dictionary) -> DataJson:
    check_size(data := read_sentences(path, dictionary))
    return data


class _TestPerplexity(Extension):
    """Reports the best model's perplexity on a test text, when training ends."""

    trigger = None

    def __init__(self, data: Datasets, text: DataJson, model: LanguageModel) -> None:
        self._evaluator = Evaluator(data.fixed_loader(text), model)
        self._model = model
        self._path = text.path

    def finish(self, trainer: Trainer) -> None:
        last = {name: tensor.clone() for name, tensor in self._model.state_dict().items()}
        load_on_all_processes(self._model, trainer.out / BEST_MODEL)
        with evaluating(self._model):
            nll = self._evaluator.evaluate(trainer)["main/nll"]
        self._model.load_state_dict(last)
        logger.info("%s: test perplexity %.3f", self._path, perplexity_of(nll))
