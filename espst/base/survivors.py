"""What the search tells its scorers after each step."""

from typing import NamedTuple

from torch import Tensor


class Survivors(NamedTuple):
    """Which utterances and hypotheses go on.

    Attributes:
        utterances: the indices (kept,) of those that do, in order.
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
