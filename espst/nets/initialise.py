"""The weight initialisations that `--transformer-init` names."""

import functools
from collections.abc import Callable

from torch import Tensor, nn

_SCHEMES: dict[str, Callable[[Tensor], Tensor]] = {
    "xavier_uniform": nn.init.xavier_uniform_,
    "xavier_normal": nn.init.xavier_normal_,
    "kaiming_uniform": functools.partial(nn.init.kaiming_uniform_, nonlinearity="relu"),
    "kaiming_normal": functools.partial(nn.init.kaiming_normal_, nonlinearity="relu"),
}


def initialise(model: nn.Module, scheme: str) -> None:
    """Redraw linear and convolution weights and zero their biases; "pytorch" changes nothing."""
    if scheme == "pytorch":
        return
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Conv2d):
            _SCHEMES[scheme](module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def initialise_to_unit_scale(embedding: nn.Embedding) -> None:
    """Draw embeddings that have unit variance once they are scaled by sqrt(width)."""
    nn.init.normal_(embedding.weight, std=embedding.embedding_dim**-0.5)
    if embedding.padding_idx is not None:
        nn.init.zeros_(embedding.weight[embedding.padding_idx])
