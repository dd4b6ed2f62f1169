"""Real sentences and a model's, in one form: a distribution over the tokens at each position."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from espst.data.batch import Batch, Padded
from espst.models.seq2seq import Seq2Seq
from espst.nets.compression import compress
from espst.nets.ctc import Ctc, without_blank
from espst.nets.masks import length_mask


def between_ends(sentences: Padded) -> Padded:
    """Put the end symbol, which is the last token, around each of (batch, length, tokens)."""
    values, lengths = sentences
    values = values * length_mask(lengths, values.shape[1], values.device)[..., None]
    places = torch.arange(values.shape[1] + 2)
    is_end = ((places == 0) | (places == lengths[:, None] + 1)).to(values.device, values.dtype)
    ends = F.pad(is_end[..., None], (values.shape[2] - 1, 0))
    return Padded(F.pad(values, (0, 0, 1, 1)) + ends, lengths + 2)


@dataclass(frozen=True)
class Sentences:
    """Both kinds are (batch, length, tokens), between end symbols and padded with zeros."""

    model: Seq2Seq
    ctc: Ctc

    @property
    def tokens(self) -> int:
        return self.ctc.ctc_lo.out_features

    def heard(self, speech: Batch) -> Padded:
        """Each of CTC's spikes is a position. Where the spikes lie gets no gradient."""
        encoded = self.model.encode(speech)
        encoded = encoded.acoustic if self.ctc is self.model.parts.ctc else encoded
        log_probs = self.ctc(encoded.states)
        labels = log_probs.argmax(dim=2)
        spikes, counts = compress(without_blank(log_probs), labels, encoded.lengths)
        return between_ends(Padded(spikes.to(log_probs.dtype), counts))

    def written(self, text: Batch) -> Padded:
        one_hot = F.one_hot(text.target.values, self.tokens).to(self.ctc.ctc_lo.weight.dtype)
        return between_ends(Padded(one_hot, text.target.lengths))
