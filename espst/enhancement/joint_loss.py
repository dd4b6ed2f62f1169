"""The joint training loss: the ASR or ST loss plus feature-matching, CORAL and GAN terms."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.data.batch import Batch
from espst.enhancement.adversary import Adversary
from espst.enhancement.options import JointOptions
from espst.enhancement.pairs import noisy_and_clean
from espst.models.front_end.joint import EnhancingFrontEnd, FrontEndOutput
from espst.models.front_end.stft import Waveforms, mean_over_time
from espst.models.seq2seq import Counts, Seq2Seq, Statistics
from espst.nets.encoder_output import EncoderOutput
from espst.nets.masks import length_mask
from espst.training.randomness import evaluating

_DISTANCES = {"l1": F.l1_loss, "l2": F.mse_loss, "smooth-l1": F.smooth_l1_loss}


def coral_loss(first: EncoderOutput, second: EncoderOutput) -> Tensor:
    """CORAL (Sun and Saenko, 2016): the squared distance of two covariances, over 4 width²."""
    with torch.autocast(first.states.device.type, enabled=False):
        return (_covariance(first) - _covariance(second)).square().mean() / 4


def _covariance(encoded: EncoderOutput) -> Tensor:
    states, count = encoded.states, int(encoded.lengths.sum())
    within = length_mask(encoded.lengths, states.shape[1], states.device).view(-1, 1)
    rows = states.flatten(0, 1).to(torch.promote_types(states.dtype, torch.float32)) * within
    centred = (rows - rows.sum(dim=0) / count) * within
    return centred.T @ centred / max(count - 1, 1)


@contextmanager
def _capturing_outputs(*modules: nn.Module) -> Iterator[dict[nn.Module, Any]]:
    """Capture the modules' outputs with hooks, so that no model's `forward` has to change."""
    outputs: dict[nn.Module, Any] = {}

    def note(module: nn.Module, _: object, output: object) -> None:
        outputs.setdefault(module, output)

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(note))
        yield outputs


@dataclass(frozen=True)
class JointLoss:
    """The task loss plus enhancement terms. `encoder` reads features; clean targets are fixed."""

    model: Seq2Seq
    front_end: EnhancingFrontEnd
    encoder: nn.Module
    options: JointOptions
    adversary: Adversary | None

    def loss_counts(self, batch: Batch) -> Counts:
        return self.model.loss_counts(batch)

    def __call__(self, batch: Batch, totals: Counts) -> tuple[Tensor, Statistics]:
        with _capturing_outputs(self.front_end, self.encoder) as outputs:
            loss, statistics = self.model(batch, totals)
        share, clean = len(batch.ids) / totals["utterances"], noisy_and_clean(batch)[1]
        terms = self._terms(outputs[self.front_end], outputs[self.encoder], clean)
        for name, weight, term in terms:
            statistics[name] = share * term
            loss = loss + weight * statistics[name]
        return loss, statistics

    def _terms(
        self, front_end: FrontEndOutput, encoded: EncoderOutput, clean: Waveforms
    ) -> Iterator[tuple[str, float, Tensor]]:
        """Yield each extra loss term's name, weight, and mean over the batch."""
        options = self.options
        matches = bool(options.feature_weight and front_end.enhanced)
        with torch.no_grad():
            target = self.front_end.features(clean) if matches or options.coral_weight else None
        if target and matches:
            distance = _DISTANCES[options.feature_loss]
            errors = distance(front_end.features.values, target.values, reduction="none")
            mean = mean_over_time(errors, target.lengths).mean()
            yield "loss_feature", options.feature_weight, mean
        if target and options.coral_weight:
            with evaluating(self.encoder):
                expected = self.encoder(*target)
            yield "loss_coral", options.coral_weight, coral_loss(encoded, expected)
        if self.adversary and front_end.enhanced:
            gan_loss = self.adversary.enhancer_loss(front_end.enhanced).mean()
            yield "loss_gan", self.adversary.options.gan_weight, gan_loss
