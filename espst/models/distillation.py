"""Distillation by token (Liu et al., 2019): learn a teacher's distribution at each position."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from espst.data.batch import Batch
from espst.models.seq2seq import Seq2Seq
from espst.nets.losses import at_least_float32


@dataclass(frozen=True)
class Teacher:
    """It is not a module, so that it stays out of the student's weights and of training mode."""

    model: Seq2Seq
    weight: float
    temperature: float

    def divergence(self, batch: Batch, logits: Tensor) -> Tensor:
        """Sum the KL divergence of a student's logits (batch, length, vocabulary) from its own."""
        model = self.model
        assert model.parts.decoder is not None
        model.to(logits.device, batch.speech.values.dtype)
        expected = model.teacher_forcing(batch)
        with torch.no_grad():
            own = model.parts.decoder(expected.inputs, model.encode(batch))
        student, teacher = (
            (at_least_float32(x) / self.temperature).log_softmax(dim=2) for x in (logits, own)
        )
        losses = F.kl_div(student, teacher, reduction="none", log_target=True).sum(dim=2)
        # Gradients shrink with the square of the temperature (Hinton et al., 2015).
        return losses.where(expected.mask, 0).sum() * self.temperature**2
