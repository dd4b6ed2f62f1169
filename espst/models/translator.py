"""The base class of the ST and MT models: translation losses, distillation and source noise."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espst.base.errors import InputError
from espst.data.batch import Batch, Padded
from espst.models.options import TranslationOptions
from espst.models.seq2seq import Seq2Seq, Statistics
from espst.nets.ctc import Ctc
from espst.nets.encoder_output import EncoderOutput
from espst.nets.losses import at_least_float32, count_correct
from espst.nets.masks import length_mask
from espst.nets.rnn_decoder import RnnDecoder
from espst.nets.transformer import Decoder


@dataclass(frozen=True)
class Teacher:
    """A teacher for token-level distillation (Liu et al., 2019). Not a module, so never saved."""

    model: Seq2Seq
    weight: float
    temperature: float

    def divergence(self, batch: Batch, logits: Tensor) -> Tensor:
        """Sum KL(teacher || student), given the student's logits (batch, length, vocabulary)."""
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


class Translator(Seq2Seq):
    translation: TranslationOptions
    teacher: Teacher | None = None

    def add_target_ctc(self) -> Ctc | None:
        if not self.translation.translation_ctc_weight:
            return None
        self.ctc_target = self.network.ctc(self.end + 1)
        return self.ctc_target

    @property
    def own_decoder(self) -> Decoder | RnnDecoder:
        """For the options that a pretrained model turns off."""
        assert isinstance(self.parts.decoder, Decoder | RnnDecoder)
        return self.parts.decoder

    def tie_output(self) -> None:
        if self.translation.tie_classifier:
            tie(self.own_decoder.output_layer, self.own_decoder.table, "tie-classifier")

    def noisy(self, source: Padded) -> Padded:
        rate = self.translation.src_noise
        return Padded(*add_token_noise(*source, rate)) if self.training and rate else source

    def translation_losses(
        self, batch: Batch, encoded: EncoderOutput, counts: tuple[float, float], distil: bool = True
    ) -> tuple[Tensor, Statistics]:
        """Return the loss, and the decoder's `loss_att` and `acc` on the references."""
        assert self.parts.decoder is not None
        expected = self.teacher_forcing(batch)
        logits = self.parts.decoder(expected.inputs, encoded)
        loss = self.network.loss(logits, expected, *counts)
        statistics = {"loss_att": loss, "acc": count_correct(logits, expected) / counts[1]}
        if self.teacher and distil and self.training:
            divergence = self.network.mean(self.teacher.divergence(batch, logits), *counts)
            loss = loss.lerp(divergence, self.teacher.weight)
        if self.parts.target_ctc is not None:
            total = self.parts.target_ctc.loss(encoded.states, encoded.lengths, *self.target(batch))
            weight = self.translation.translation_ctc_weight
            loss = loss.lerp(self.network.mean(total, *counts), weight)
        return loss, statistics


def tie(module: nn.Embedding | nn.Linear, table: nn.Embedding, flag: str) -> None:
    if module.weight.shape != table.weight.shape:
        raise InputError(
            f"{flag} needs one shape, and finds {list(module.weight.shape)} and "
            f"{list(table.weight.shape)}; make the vocabularies and widths equal, or remove it"
        )
    module.weight = table.weight


def add_token_noise(tokens: Tensor, lengths: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """Corrupt a fraction `rate` of tokens (batch, length) by deletion, substitution or insertion.

    The three are equally likely, and new tokens are drawn from the batch. The first token, which
    may be a language tag, is kept. Returns the new tokens and lengths.
    """
    # The host moves places about, so that it need not wait for the tokens. Place 0 is padding.
    places = torch.arange(1, tokens.numel() + 1).view(tokens.shape)
    valid = length_mask(lengths, places.shape[1], places.device)
    pool = places[valid]
    others = pool[torch.randint(len(pool), places.shape)]
    draws = torch.rand(places.shape).index_fill_(1, torch.tensor(0), 1.0)
    deleted, replaced, followed = ((draws * 3 / rate).floor() == kind for kind in range(3))
    pairs = torch.stack([others.where(replaced, places), others], dim=2)
    kept = torch.stack([valid & ~deleted, valid & followed], dim=2)
    lengths = kept.sum(dim=(1, 2))
    chosen = pad_sequence(list(pairs[kept].split(lengths.tolist())), batch_first=True)
    return F.pad(tokens.flatten(), (1, 0))[chosen.to(tokens.device, non_blocking=True)], lengths
