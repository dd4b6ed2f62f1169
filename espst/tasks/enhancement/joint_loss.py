"""A speech model's own loss, plus the terms that hold its enhancer near the clean speech."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.models.enhancement.coral import coral_loss
from espst.models.enhancement.joint import FrontEnd, Heard
from espst.models.enhancement.spectra import Sound, mean_over_time
from espst.models.seq2seq import Counts, Seq2Seq, Statistics
from espst.nets.encoded import Encoded
from espst.tasks.enhancement.adversary import Adversary
from espst.tasks.enhancement.options import JointOptions
from espst.tasks.enhancement.pairs import noisy_and_clean
from espst.training.randomness import evaluating

_DISTANCES = {"l1": F.l1_loss, "l2": F.mse_loss, "smooth-l1": F.smooth_l1_loss}


@contextmanager
def _watching(*modules: nn.Module) -> Iterator[dict[nn.Module, Any]]:
    """Collect the modules' outputs, so that any model's `forward` can serve as it is."""
    outputs: dict[nn.Module, Any] = {}

    def note(module: nn.Module, _: object, output: object) -> None:
        outputs.setdefault(module, output)

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(note))
        yield outputs


@dataclass(frozen=True)
class JointLoss:
    """`encoder` is the model's own, which reads features. The clean side is a target, and fixed."""

    model: Seq2Seq
    front_end: FrontEnd
    encoder: nn.Module
    options: JointOptions
    adversary: Adversary | None

    def loss_counts(self, batch: Batch) -> Counts:
        return self.model.loss_counts(batch)

    def __call__(self, batch: Batch, totals: Counts) -> tuple[Tensor, Statistics]:
        with _watching(self.front_end, self.encoder) as outputs:
            loss, statistics = self.model(batch, totals)
        share, clean = len(batch.ids) / totals["utterances"], noisy_and_clean(batch)[1]
        for name, weight, term in self._terms(
            outputs[self.front_end], outputs[self.encoder], clean
        ):
            statistics[name] = share * term
            loss = loss + weight * statistics[name]
        return loss, statistics

    def _terms(
        self, heard: Heard, encoded: Encoded, clean: Sound
    ) -> Iterator[tuple[str, float, Tensor]]:
        """Yield each one's name, weight, and mean over the batch."""
        options = self.options
        matches = bool(options.feature_weight and heard.enhanced)
        with torch.no_grad():
            target = self.front_end.features(clean) if matches or options.coral_weight else None
        if target and matches:
            distance = _DISTANCES[options.feature_loss]
            errors = distance(heard.features.values, target.values, reduction="none")
            yield (
                "loss_feature",
                options.feature_weight,
                mean_over_time(errors, target.lengths).mean(),
            )
        if target and options.coral_weight:
            with evaluating(self.encoder):
                expected = self.encoder(*target)
            yield "loss_coral", options.coral_weight, coral_loss(encoded, expected)
        if self.adversary and heard.enhanced:
            deceit = self.adversary.enhancer_loss(heard.enhanced).mean()
            yield "loss_gan", self.adversary.options.gan_weight, deceit
