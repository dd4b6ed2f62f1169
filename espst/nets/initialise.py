"""Weight initialisation schemes."""

import functools
from collections.abc import Callable, Iterator

from torch import Tensor, nn

_SCHEMES: dict[str, Callable[[Tensor], Tensor]] = {
    "xavier_uniform": nn.init.xavier_uniform_,
    "xavier_normal": nn.init.xavier_normal_,
    "kaiming_uniform": functools.partial(nn.init.kaiming_uniform_, nonlinearity="relu"),
    "kaiming_normal": functools.partial(nn.init.kaiming_normal_, nonlinearity="relu"),
}


def fresh_modules(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """As `named_modules`, but for those within one that `keeps_weights`."""
    kept = [own for own in model.modules() if getattr(own, "keeps_weights", False)]
    within = {inner for own in kept for inner in own.modules()}
    return ((name, own) for name, own in model.named_modules() if own not in within)


def initialise(model: nn.Module, scheme: str) -> None:
    """Redraw linear and convolution weights and zero their biases; "pytorch" changes nothing."""
    if scheme == "pytorch":
        return
    for _, module in fresh_modules(model):
        if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
            _SCHEMES[scheme](module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def initialise_to_unit_scale(embedding: nn.Embedding) -> None:
    """Draw embeddings that have unit variance once they are scaled by sqrt(width)."""
    nn.init.normal_(embedding.weight, std=embedding.embedding_dim**-0.5)
    if embedding.padding_idx is not None:
        nn.init.zeros_(embedding.weight[embedding.padding_idx])


def initialise_by_fan_in(model: nn.Module) -> None:
    """LeCun normal weights and zero biases, but a forget-gate bias of 1 in decoder LSTM cells."""
    for name, module in model.named_modules():
        own = () if isinstance(module, nn.Embedding) else module.parameters(recurse=False)
        for parameter in own:
            if parameter.ndim == 1:
                nn.init.zeros_(parameter)
            else:
                nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
        if isinstance(module, nn.LSTMCell) and ".decoder." in name:
            nn.init.ones_(module.bias_ih[module.hidden_size : 2 * module.hidden_size])


def initialise_uniformly(model: nn.Module) -> None:
    for parameter in model.parameters():
        nn.init.uniform_(parameter, -0.1, 0.1)
