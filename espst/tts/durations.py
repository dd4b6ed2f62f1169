"""Extract FastSpeech's token durations from the attention of a trained Transformer-TTS."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.data.batch import Batch
from espst.tts.losses import guided_attention_penalty, masked_mean
from espst.tts.transformer import TransformerTts

_SIGMA = 0.2


@torch.no_grad()
def _attention(model: TransformerTts, batch: Batch) -> Tensor:
    """Return (batch, heads, steps, tokens), with the heads of all the layers."""
    model.to(batch.speech.values)
    return model.teacher_forced(model.text_input_of(batch), model.targets(batch)[0]).attention


def most_diagonal_head(model: TransformerTts, batches: Iterable[Batch]) -> tuple[int, float]:
    """Return the head whose peaks are highest and nearest the diagonal, and its score, up to 1.

    Peak height alone (the focus rate) would favour a head that stays on one token.
    """
    scores = []
    for batch in batches:
        weights, steps = _attention(model, batch), batch.speech.lengths // model.reduction
        near = 1 - guided_attention_penalty(steps, batch.target.lengths + 1, weights, _SIGMA)
        peaks = (weights * near).amax(dim=3).unbind(dim=1)
        scores.append(torch.stack([masked_mean(head, steps) for head in peaks]))
    means = torch.stack(scores).mean(dim=0)
    return int(means.argmax()), float(means.max())


class DurationTeacher:
    """Caches durations by utterance id, in steps of `reduction` frames. Use one per data set."""

    def __init__(self, model: TransformerTts, head: int, reduction: int) -> None:
        self._model = model
        self._head = head
        self._reduction = reduction
        self._known: dict[str, Tensor] = {}

    def durations(self, batch: Batch) -> Tensor:
        """Return (batch, tokens). Each utterance is aligned once."""
        if not all(key in self._known for key in batch.ids):
            peaks = _attention(self._model, batch)[:, self._head].argmax(dim=2).cpu()
            sizes = batch.speech.lengths.tolist(), batch.target.lengths.tolist()
            for key, own, frames, tokens in zip(batch.ids, peaks, *sizes, strict=True):
                self._known.setdefault(key, self._count(own, frames, tokens + 1))
        rows = pad_sequence([self._known[key] for key in batch.ids], batch_first=True)
        return rows.to(batch.speech.values.device, non_blocking=True)

    def _count(self, peaks: Tensor, frames: int, tokens: int) -> Tensor:
        theirs = self._model.reduction
        middles = torch.arange(frames // self._reduction) * self._reduction + self._reduction // 2
        return peaks[(middles // theirs).clamp(max=frames // theirs - 1)].bincount(minlength=tokens)
