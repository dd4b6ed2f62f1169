"""The options of the search. This module does not import torch."""

from dataclasses import dataclass

from espst.base.options import option


@dataclass(frozen=True, kw_only=True)
class LengthRatios:
    """Hypothesis length, relative to the encoder's output (often a quarter of the frames)"""

    maxlenratio: float = option(
        "longest hypothesis; 0 means 1, with a stop once longer ones are clearly worse; "
        "-N means N tokens",
        0.0,
        low=-10_000,
        high=100,
        free=True,
    )
    minlenratio: float = option(
        "shortest hypothesis; -N means N tokens", 0.0, low=-10_000, high=100, free=True
    )


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Search"""

    beam_size: int = option("hypotheses kept at each step", 1, low=1, high=1000)
    nbest: int = option("hypotheses returned for each utterance", 1, low=1)
    penalty: float = option("added to a finished hypothesis's score for each token", 0.0)
    lengths: LengthRatios = LengthRatios()
