"""Empirical output distribution matching, or EODM (Liu et al., 2017; Yeh et al., 2019).

Supervised steps alternate with steps that match the model's n-gram frequencies to a text's.
"""

import copy
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from espst.base.errors import InputError
from espst.data.batch import Batch
from espst.data.sentences import check_known
from espst.semisupervised.ngrams import read_ngrams
from espst.semisupervised.options import UnpairedOptions
from espst.semisupervised.sentences import SoftSentences, ngram_sums
from espst.semisupervised.streams import SPEECH
from espst.text.dictionary import BLANK, Dictionary
from espst.training import distributed
from espst.training.iterators import EpochIterator
from espst.training.updater import Updater

NAME = "eodm"
CURVES = (f"{NAME}/loss",)

_FLOOR = 1e-9  # of a frequency, so that an n-gram that the model rules out costs a finite loss


def expected_counts(sentences: Tensor, ngrams: Tensor) -> Tensor:
    """Return the expected counts of n-grams (k, n) in token probabilities (batch, places, tokens).

    Returns:
        (k + 1,): each n-gram's expected count, and then the expected total of all n-grams.
    """
    rows = torch.cat([sentences, sentences.sum(dim=2, keepdim=True)], dim=2)
    columns = F.pad(ngrams, (0, 0, 0, 1), value=sentences.shape[2]).T  # the last is any token
    shape = (*rows.shape[:2], -1)
    with torch.autocast(sentences.device.type, enabled=False):
        *_, counts = ngram_sums(sentences, (rows.gather(2, own.expand(shape)) for own in columns))
    return counts.sum(dim=0)


class NgramLoss(nn.Module):
    """The cross-entropy between a text's n-gram frequencies and the model's expected ones.

    One batch has too few n-grams to estimate the model's frequencies, and matching it alone would
    reward flat posteriors. So the counts of earlier batches are added to the current batch's.

    Attributes:
        earlier: those counts, decayed by the factor `memory` at every update.
    """

    ngrams: Tensor
    frequencies: Tensor
    earlier: Tensor

    def __init__(self, ngrams: Tensor, counts: Tensor, memory: float) -> None:
        super().__init__()
        self._memory = memory
        self.register_buffer("ngrams", ngrams, persistent=False)
        self.register_buffer("frequencies", counts / counts.sum(), persistent=False)
        self.register_buffer("earlier", torch.zeros(len(ngrams) + 1))

    def forward(self, counts: Tensor) -> Tensor:
        """Return the loss, given a batch's `expected_counts`."""
        counts = counts + self.earlier
        expected = counts[:-1] / counts[-1].clamp(min=1)
        return -(self.frequencies * (expected + _FLOOR).log()).sum()

    def remember(self, counts: Tensor) -> None:
        updated = (self.earlier + counts.to(self.earlier)) * self._memory
        self.earlier.copy_(updated.where(counts.isfinite().all(), self.earlier))


def read_loss(path: Path, dictionary: Dictionary, memory: float) -> NgramLoss:
    """Build the loss from an n-gram file, leaving out n-grams with unknown tokens."""
    ngrams, known = read_ngrams(path), dictionary.ids.keys() - {BLANK}
    check_known(Counter(token for ngram in ngrams for token in ngram), dictionary, path)
    usable = {ngram: count for ngram, count in ngrams.items() if known.issuperset(ngram)}
    if not usable:
        raise InputError(f"{path}: every n-gram has an unknown token; give a lower --order")
    ids = torch.tensor([dictionary.encode(ngram) for ngram in usable])
    return NgramLoss(ids, torch.tensor(list(usable.values()), dtype=torch.float32), memory)


class EodmUpdater(Updater):
    """Alternates supervised and EODM steps, with an optimizer each so their moments stay apart."""

    def __init__(
        self,
        iterators: Mapping[str, EpochIterator],
        optimizer: Optimizer,
        sentences: SoftSentences,
        options: UnpairedOptions,
        *,
        loss: NgramLoss,
        **settings: Any,
    ) -> None:
        self._sentences, self._options, self._loss = sentences, options, loss
        self._counts: list[Tensor] = []
        second = copy.deepcopy(optimizer, {id(p): p for p in sentences.model.parameters()})
        super().__init__(
            dict(iterators),
            {"main": optimizer, NAME: second},
            {"main": sentences.model, NAME: loss},
            loss_func={NAME: self._mismatch},
            **settings,
        )

    def _mismatch(self, speech: Batch) -> Tensor:
        counts = expected_counts(self._sentences.predicted(speech), self._loss.ngrams)
        self._counts.append(counts.detach())
        loss: Tensor = self._loss(counts)
        return loss

    def update_core(self) -> None:
        super().update_core()
        if self.iteration < self._options.supervised_iters:
            return
        main, second = (self.get_optimizer(name).param_groups for name in ("main", NAME))
        for settings, group in zip(main, second, strict=True):  # such as an eps that has decayed
            group.update(settings, lr=self._options.unpaired_weight * settings["lr"])
        self._counts = [torch.zeros_like(self._loss.earlier)]
        self.learn(NAME, self.next_batches(SPEECH))
        self._loss.remember(distributed.all_reduce(torch.stack(self._counts).sum(dim=0)))
