"""What speech and text translation have in common."""

from torch import Tensor, nn

from espst.base.errors import InputError
from espst.data.batch import Batch, Padded
from espst.models.distillation import Teacher
from espst.models.options import TranslationOptions
from espst.models.seq2seq import Seq2Seq, Statistics
from espst.nets.ctc import Ctc, ctc_loss
from espst.nets.encoded import Encoded
from espst.nets.losses import count_correct
from espst.nets.token_noise import corrupt


class Translator(Seq2Seq):
    translation: TranslationOptions
    teacher: Teacher | None = None

    def add_target_ctc(self) -> Ctc | None:
        if not self.translation.translation_ctc_weight:
            return None
        self.ctc_target = self.network.ctc(self.end + 1)
        return self.ctc_target

    def tie_output(self) -> None:
        decoder = self.parts.decoder
        if decoder is not None and self.translation.tie_classifier:
            tie(decoder.output_layer, decoder.table, "tie-classifier")

    def noisy(self, source: Padded) -> Padded:
        rate = self.translation.src_noise
        return Padded(*corrupt(*source, rate)) if self.training and rate else source

    def translation_losses(
        self, batch: Batch, encoded: Encoded, counts: tuple[int, int], taught: bool = True
    ) -> tuple[Tensor, Statistics]:
        """Return the loss, and the decoder's `loss_att` and `acc` on the references."""
        assert self.parts.decoder is not None
        expected = self.teacher_forcing(batch)
        logits = self.parts.decoder(expected.inputs, encoded)
        loss = self.network.loss(logits, expected, *counts)
        statistics = {"loss_att": loss, "acc": count_correct(logits, expected).double() / counts[1]}
        if self.teacher and taught and self.training:
            divergence = self.network.mean(self.teacher.divergence(batch, logits), *counts)
            loss = loss.lerp(divergence, self.teacher.weight)
        if self.parts.target_ctc is not None:
            log_probs = self.parts.target_ctc(encoded.states)
            total = ctc_loss(log_probs, encoded.lengths, *self.target(batch))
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
