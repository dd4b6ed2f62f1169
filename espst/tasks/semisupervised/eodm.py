"""Supervised steps take turns with steps that match a text's n-gram frequencies."""

import copy
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from espst.base.errors import InputError
from espst.data.batch import Batch
from espst.data.sentences import check_known
from espst.models.semisupervised.matching import NgramLoss, expected_counts
from espst.models.semisupervised.sentences import Sentences
from espst.tasks.semisupervised.options import UnpairedOptions
from espst.tasks.semisupervised.streams import SPEECH
from espst.text.dictionary import BLANK, Dictionary
from espst.text.ngrams import read_ngrams
from espst.training import distributed
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

NAME = "eodm"
CURVES = (f"{NAME}/loss",)


def read_loss(path: Path, dictionary: Dictionary, memory: float) -> NgramLoss:
    """N-grams that the model cannot write are left out."""
    ngrams, known = read_ngrams(path), dictionary.ids.keys() - {BLANK}
    check_known(Counter(token for ngram in ngrams for token in ngram), dictionary, path)
    usable = {ngram: count for ngram, count in ngrams.items() if known.issuperset(ngram)}
    if not usable:
        raise InputError(f"{path}: every n-gram has an unknown token; give a lower --order")
    ids = torch.tensor([dictionary.encode(ngram) for ngram in usable])
    return NgramLoss(ids, torch.tensor(list(usable.values()), dtype=torch.float32), memory)


class EodmUpdater(Updater):
    """Each loss has an optimizer of its own, so that neither's moments drown the other's."""

    def __init__(
        self,
        iterators: Mapping[str, EpochIterator],
        optimizer: Optimizer,
        sentences: Sentences,
        options: UnpairedOptions,
        *,
        loss: NgramLoss,
        **settings: Any,
    ) -> None:
        self._sentences, self._options, self._loss = sentences, options, loss
        self._counts: list[Tensor] = []
        twin = copy.deepcopy(optimizer, {id(p): p for p in sentences.model.parameters()})
        super().__init__(
            dict(iterators),
            {"main": optimizer, NAME: twin},
            {"main": sentences.model, NAME: loss},
            loss_func={NAME: self._mismatch},
            **settings,
        )

    def _mismatch(self, speech: Batch) -> Tensor:
        counts = expected_counts(self._sentences.heard(speech), self._loss.ngrams)
        self._counts.append(counts.detach())
        loss: Tensor = self._loss(counts)
        return loss

    def update_core(self) -> None:
        super().update_core()
        if self.iteration < self._options.supervised_iters:
            return
        main, twin = (self.get_optimizer(name).param_groups for name in ("main", NAME))
        for settings, group in zip(main, twin, strict=True):  # such as an eps that has decayed
            group.update(settings, lr=self._options.unpaired_weight * settings["lr"])
        self._counts = [torch.zeros_like(self._loss.earlier)]
        self.learn(NAME, self.next_batches(SPEECH))
        own = torch.stack(self._counts).sum(dim=0).cpu()
        self._loss.remember(torch.stack(distributed.gathered(own)).sum(dim=0))
