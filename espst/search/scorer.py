"""The interface between the beam search and whatever scores the next token."""

from typing import NamedTuple, Protocol

from torch import Tensor


class BeamSelection(NamedTuple):
    """The utterances and hypotheses that are kept after a step of the search.

    Attributes:
        utterances: the indices (kept,) of the unfinished utterances, in order.
        parents: (kept, beam), the old hypothesis that each new one continues.
        live: indices into the flattened (kept, beam) of the hypotheses that have not ended, or
            None if none has. The scores of the others are never read.
    """

    utterances: Tensor
    parents: Tensor
    live: Tensor | None = None

    def of(self, state: Tensor) -> Tensor:
        """Map a state (utterances, old beam, ...) to (kept, beam, ...)."""
        return state[self.utterances[:, None], self.parents]


class Scorer(Protocol):
    """Scores next tokens for one batch, and keeps whatever state that needs."""

    def score(self, tokens: Tensor) -> Tensor:
        """Take each hypothesis's latest token (utterances, beam); at first the beam is 1.

        Returns:
            Log-probabilities of the next token, (utterances, beam, vocabulary).
        """

    def select(self, selection: BeamSelection) -> None: ...
