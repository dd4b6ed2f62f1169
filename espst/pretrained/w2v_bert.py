"""Run w2v-BERT 2.0 on utterances that are joined end to end, with no padding.

The weights stay in transformers' modules. Their own forward pass needs padding, and builds a table
(frames, frames, head size) of relative positions in every layer.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.pretrained import loading

KIND = "wav2vec2-bert"


def log_mel(samples: Tensor) -> Tensor:
    """Map samples (time,) to its input, (frames, 160)."""
    return loading.log_mel(_extractor(), samples, pad_to_multiple_of=None)


@functools.cache
def _extractor() -> Any:
    return loading.import_transformers().SeamlessM4TFeatureExtractor()


def layer_outputs(model: Any, inputs: Sequence[Tensor]) -> Iterator[Tensor]:
    """Yield each layer's output (all frames, width), given each utterance's (frames, 160)."""
    x, lengths = model.feature_projection(torch.cat([*inputs]))[0], [len(own) for own in inputs]
    for layer in model.encoder.layers:
        x = torch.add(x, layer.ffn1(layer.ffn1_layer_norm(x)), alpha=0.5)
        attended = _attend(layer.self_attn, layer.self_attn_layer_norm(x), lengths)
        x = x + layer.self_attn_dropout(attended)
        x = x + _convolve(layer.conv_module, x, lengths)
        x = layer.final_layer_norm(torch.add(x, layer.ffn2(layer.ffn2_layer_norm(x)), alpha=0.5))
        yield x


def _attend(module: Any, x: Tensor, lengths: list[int]) -> Tensor:
    """Each query also meets an embedding of its distance to the key (Shaw et al., 2018)."""
    projected = (own(x) for own in (module.linear_q, module.linear_k, module.linear_v))
    parts = [own.unflatten(1, (module.num_heads, -1)).split(lengths) for own in projected]
    left, right = module.left_max_position_embeddings, module.right_max_position_embeddings
    places = torch.arange(max(lengths), device=x.device)
    distances = (places - places[:, None]).clamp(-left, right) + left
    table, outputs = module.distance_embedding.weight.T * module.head_size**-0.5, []
    for own in zip(*parts, strict=True):
        query, key, value = (part.transpose(0, 1)[None] for part in own)
        count = query.shape[2]
        bias = (query @ table).gather(3, distances[:count, :count].expand(*query.shape[:3], -1))
        outputs.append(F.scaled_dot_product_attention(query, key, value, bias)[0].transpose(0, 1))
    attended: Tensor = module.linear_out(torch.cat(outputs).flatten(1))
    return attended


def _convolve(module: Any, x: Tensor, lengths: list[int]) -> Tensor:
    """The convolution is causal, so zeros before each utterance keep it from the previous one."""
    gated = F.glu(_pointwise(module.pointwise_conv1, module.layer_norm(x)))
    kernel = module.depthwise_conv.weight  # (width, 1, taps)
    gap = gated.new_zeros(kernel.shape[2] - 1, gated.shape[1])
    spaced = torch.cat([part for own in gated.split(lengths) for part in (gap, own)])
    image = spaced.T[None, :, None]  # whose channels are last in memory, which is fastest
    mixed = F.conv2d(image, kernel[:, :, None], groups=len(kernel))[0, :, 0].T
    sizes = [size for own in lengths for size in (own, len(gap))][:-1]
    normalised = module.depthwise_layer_norm(torch.cat(mixed.split(sizes)[::2]))
    output: Tensor = module.dropout(
        _pointwise(module.pointwise_conv2, module.activation(normalised))
    )
    return output


def _pointwise(layer: nn.Module, x: Tensor) -> Tensor:
    """It is a convolution, unless it has been quantised."""
    return F.linear(x, layer.weight[:, :, 0]) if isinstance(layer, nn.Conv1d) else layer(x)
