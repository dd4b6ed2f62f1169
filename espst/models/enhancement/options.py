"""The options of the enhancer and its filterbank. This module does not import torch."""

from dataclasses import dataclass

from espst.base.options import option


@dataclass(frozen=True, kw_only=True)
class EnhancerOptions:
    """The enhancer"""

    enhancer_layers: int = option(
        "its bidirectional LSTM layers; in a joint model, 0 leaves it out", 2, low=0, high=100
    )
    enhancer_units: int = option("their units in each direction", 128, low=1, high=10_000)
    enhancer_dropout: float = option("dropout after each", 0.0, low=0, high=1)
