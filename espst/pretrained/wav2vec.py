"""Run wav2vec 2.0's family on a batch, with the result that each utterance would have alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from espst.nets.masks import key_mask, length_mask

Choice = Callable[[Iterator[Tensor]], Tensor]  # joins some of the layers' outputs


def encode(model: Any, sounds: Sequence[Tensor], choose: Choice) -> list[Tensor]:
    """Map each utterance's samples (time,) to (frames, width).

    The first convolutions see one utterance at a time, as padding would alter their normalisation.
    They do not learn, which is usual and saves most of the memory.
    """
    with torch.no_grad():
        model.feature_extractor.eval()
        frames = [model.feature_extractor(own[None])[0].T for own in sounds]
    lengths = torch.tensor([len(own) for own in frames])
    projected = model.feature_projection(pad_sequence(frames, batch_first=True))
    x = projected[0] if isinstance(projected, tuple) else projected
    states = choose(_layer_outputs(model, x, lengths))
    return [own[:length] for own, length in zip(states, lengths.tolist(), strict=True)]


def _layer_outputs(model: Any, x: Tensor, lengths: Tensor) -> Iterator[Tensor]:
    """Yield each layer's (batch, frames, width). The last is normalised, as the model's own is."""
    encoder, config = model.encoder, model.config
    is_pre_norm = getattr(config, "do_stable_layer_norm", False)
    rows = zip(x, lengths.tolist(), strict=True)
    positions = [encoder.pos_conv_embed(own[None, :length])[0] for own, length in rows]
    x = x + pad_sequence(positions, batch_first=True)
    x = encoder.dropout(x if is_pre_norm else encoder.layer_norm(x))
    bias = None
    for layer in encoder.layers:
        if config.model_type == "wavlm":
            mask = length_mask(lengths, x.shape[1], x.device)
            x, bias = layer(x, attention_mask=mask, position_bias=bias)[:2]
        else:
            output = layer(x, attention_mask=additive_mask(lengths, x))
            x = output[0] if isinstance(output, tuple) else output
        yield encoder.layer_norm(x) if is_pre_norm and layer is encoder.layers[-1] else x


def additive_mask(lengths: Tensor, x: Tensor) -> Tensor | None:
    """Return what hides the padding of x (batch, time, width) from attention, if it has any."""
    if int(lengths.min()) == x.shape[1]:
        return None
    return x.new_zeros(()).where(key_mask(lengths, x), -torch.inf)
