"""Initialise a decoder from a language model, so that it starts with the same predictions."""

import torch
from torch import Tensor, nn

from espst.base.errors import InputError
from espst.models.lm import LanguageModel, RnnLm, TransformerLm
from espst.models.networks import AnyDecoder
from espst.nets.embedding import LinearInput
from espst.nets.positions import NoPositions
from espst.nets.rnn_decoder import RnnDecoder
from espst.nets.transformer import Decoder

_LAYER_PARTS = {name: name for name in ("self_attn", "norm1", "feed_forward")} | {"norm2": "norm3"}


@torch.no_grad()
def copy_language_model(source: LanguageModel, decoder: AnyDecoder) -> None:
    """Copy the LM's weights. Those that carry the attention context start at zero."""
    if isinstance(source, RnnLm) and isinstance(decoder, RnnDecoder):
        _copy_rnn(source, decoder)
    elif isinstance(source, TransformerLm) and isinstance(decoder, Decoder):
        _copy_transformer(source, decoder)
    else:
        raise InputError(
            "a recurrent decoder needs a recurrent language model, and a Transformer its like"
        )


def _copy_rnn(source: RnnLm, decoder: RnnDecoder) -> None:
    rnn, shape = source.rnn, decoder.shape
    theirs = (isinstance(rnn, nn.LSTM), rnn.num_layers, rnn.hidden_size, rnn.input_size)
    if theirs != (shape.lstm, shape.layers, shape.units, shape.units):
        raise InputError("type, layer, unit and embed-unit must equal dtype, dlayers and dunits")
    decoder.embed.weight.copy_(source.encoder.weight)
    for index, cell in enumerate(decoder.decoder):
        for name, parameter in cell.named_parameters():
            _fill_leading(parameter, getattr(rnn, f"{name}_l{index}"))
    for name, parameter in decoder.output.named_parameters():
        _fill_leading(parameter, getattr(source.decoder, name))


def _fill_leading(parameter: Tensor, values: Tensor) -> None:
    """Copy into the leading columns, and zero the rest, which take the attention context."""
    parameter.zero_()[..., : values.shape[-1]] = values


def _copy_transformer(source: TransformerLm, decoder: Decoder) -> None:
    front, layers = source.encoder.embed, source.encoder.encoders
    assert isinstance(front, LinearInput)
    if isinstance(front[-1], NoPositions):
        raise InputError("it has no positions, and a decoder has; train it with pos-enc sinusoidal")
    if source.encoder.sizes != decoder.sizes:
        raise InputError("layer, att-unit, head and unit must equal dlayers, adim, aheads, dunits")
    # The model's input layer sees one token at a time, so it amounts to an embedding.
    decoder.table.weight.copy_(front.project(source.embed.weight))
    for theirs, ours in zip(layers, decoder.layers(), strict=True):
        for old, new in _LAYER_PARTS.items():
            ours.get_submodule(new).load_state_dict(theirs.get_submodule(old).state_dict())
        for parameter in ours.src_attn.linear_out.parameters():
            parameter.zero_()
    decoder.after_norm.load_state_dict(source.encoder.after_norm.state_dict())
    decoder.output_layer.load_state_dict(source.decoder.state_dict())
